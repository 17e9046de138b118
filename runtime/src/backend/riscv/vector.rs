//! The matrix-vector product, several rows at a time. It skips zeros, which most rectified values are.

use crate::backend::scalar::vector;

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

/// Adds the products of `$count` values and their four words.
macro_rules! packed_columns {
    ($count:literal) => {
        concat!(
            concat!(".set .Lcolumn, 0\n .rept ", $count, "\n"),
            "lb {value}, .Lcolumn({values})\n beq {value}, {least}, 9f\n",
            "lw {word}, 16*.Lcolumn({words})\n addi {value}, {value}, 128\n",
            packed_columns!("{a0}", "{a1}", "lw {word}, 16*.Lcolumn+4({words})"),
            packed_columns!("{b0}", "{b1}", "lw {word}, 16*.Lcolumn+8({words})"),
            packed_columns!("{c0}", "{c1}", "lw {word}, 16*.Lcolumn+12({words})"),
            packed_columns!("{d0}", "{d1}", ""),
            "9: .set .Lcolumn, .Lcolumn + 1\n .endr\n",
            concat!("addi {values}, {values}, ", $count, "\n addi {words}, {words}, 16*", $count, "\n"),
        )
    };
    ($first:literal, $second:literal, $load_next:literal) => {
        concat!(
            "and {x}, {word}, {mask}\n srli {y}, {word}, {shift}\n mul {x}, {x}, {value}\n mul {y}, {y}, {value}\n",
            concat!($load_next, "\n add ", $first, ", ", $first, ", {x}\n add ", $second, ", ", $second, ", {y}\n"),
        )
    };
}

/// Twelve rows at a time: 31 instructions for 12 products.
#[inline(never)]
pub fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
    vector::dot_packed(input, packed, starts, sums, |values, words, first| {
        let [mut a, mut b, mut c, mut d] = [first; 4];
        // SAFETY: there are four words for each value.
        unsafe {
            core::arch::asm!(
                "beq {values}, {fours}, 3f",
                "2:", packed_columns!(4), "bne {values}, {fours}, 2b",
                "beq {values}, {end}, 4f",
                "3:", packed_columns!(1), "bne {values}, {end}, 3b",
                "4:",
                a0 = inout(reg) a[0], a1 = inout(reg) a[1], b0 = inout(reg) b[0], b1 = inout(reg) b[1],
                c0 = inout(reg) c[0], c1 = inout(reg) c[1], d0 = inout(reg) d[0], d1 = inout(reg) d[1],
                values = inout(reg) values.as_ptr() => _,
                words = inout(reg) words => _,
                fours = in(reg) values.as_ptr().add(values.len() & !3),
                end = in(reg) values.as_ptr_range().end,
                least = in(reg) -128,
                mask = in(reg) !(0xff << vector::SHIFT),
                shift = const vector::SHIFT,
                value = out(reg) _, word = out(reg) _, x = out(reg) _, y = out(reg) _,
                options(nostack, readonly),
            );
        }
        [a, b, c, d]
    });
}
