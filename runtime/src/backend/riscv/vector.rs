//! The matrix-vector product, several rows at a time. It skips zeros, which most rectified values are.

/// Defines a function that adds the products of `input` and some consecutive rows to their `starts`,
/// taking `$turn` values in a turn of its main loop.
macro_rules! dot {
    ($name:ident, $rows:literal, $turn:literal, $($index:literal $sum:ident $row:ident),*) => {
        /// # Safety
        /// The rows are as long as `input`, which is not empty.
        #[inline(always)]
        unsafe fn $name(input: &[i8], zero_point: i32, weights: *const i8, starts: &[i32; $rows], sums: &mut [i32; $rows]) {
            macro_rules! columns {
                ($count:literal) => {
                    concat!(
                        ".set .Loffset, 0\n .rept ", $count, "\n lb {value}, .Loffset({input})\n",
                        "beq {value}, {zero_point}, 9f\n sub {value}, {value}, {zero_point}\n",
                        $(concat!(
                            "lb {product}, .Loffset({", stringify!($row), "})\n mul {product}, {product}, {value}\n",
                            "add {", stringify!($sum), "}, {", stringify!($sum), "}, {product}\n",
                        ),)*
                        "9: .set .Loffset, .Loffset + 1\n .endr\n addi {input}, {input}, ", $count, "\n",
                        $(concat!("addi {", stringify!($row), "}, {", stringify!($row), "}, ", $count, "\n"),)*
                    )
                };
            }
            let (start, depth) = (input.as_ptr(), input.len());
            // SAFETY: the caller's.
            unsafe {
                core::arch::asm!(
                    "beq {input}, {turns}, 3f",
                    "2:", columns!($turn), "bne {input}, {turns}, 2b",
                    "3: beq {input}, {fours}, 5f",
                    "4:", columns!(4), "bne {input}, {fours}, 4b",
                    "5: beq {input}, {end}, 7f",
                    "6:", columns!(1), "bne {input}, {end}, 6b",
                    "7:",
                    input = inout(reg) start => _,
                    turns = in(reg) start.wrapping_add(depth / $turn * $turn),
                    fours = in(reg) start.wrapping_add(depth & !3),
                    end = in(reg) start.wrapping_add(depth),
                    zero_point = in(reg) zero_point,
                    $($sum = inout(reg) starts[$index] => sums[$index], $row = inout(reg) weights.wrapping_add($index * depth) => _,)*
                    value = out(reg) _,
                    product = out(reg) _,
                    options(nostack, readonly),
                );
            }
        }
    };
}

dot!(dot_eight, 8, 16, 0 s0 r0, 1 s1 r1, 2 s2 r2, 3 s3 r3, 4 s4 r4, 5 s5 r5, 6 s6 r6, 7 s7 r7);
dot!(dot_four, 4, 16, 0 s0 r0, 1 s1 r1, 2 s2 r2, 3 s3 r3);
dot!(dot_two, 2, 8, 0 s0 r0, 1 s1 r1);
dot!(dot_one, 1, 8, 0 s0 r0);

#[inline]
pub fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], mut starts: &[i32], mut sums: &mut [i32]) {
    assert!(!input.is_empty() && weights.len() == sums.len() * input.len());
    let mut weights = weights.as_ptr();
    macro_rules! take {
        ($dot:ident, $rows:literal) => {
            while let Some((first_starts, rest)) = starts.split_first_chunk::<$rows>()
                && let Some(first_sums) =
                    sums.split_off_mut(..first_starts.len()).and_then(<[i32]>::first_chunk_mut)
            {
                // SAFETY: there is a row for each sum.
                unsafe { $dot(input, zero_point, weights, first_starts, first_sums) };
                (starts, weights) = (rest, weights.wrapping_add(first_sums.len() * input.len()));
            }
        };
    }
    take!(dot_eight, 8);
    take!(dot_four, 4);
    take!(dot_two, 2);
    take!(dot_one, 1);
}
