//! Damages a model in ways that get past the first checks. The fuzzer shares this file.
//!
//! A flatbuffer's offsets point forwards, so a vector or an options table can be replaced by appending another.

use fastrand::Rng;

const INTEGERS: [i32; 16] = [
    0,
    0,
    -1,
    -2,
    127,
    128,
    -129,
    255,
    256,
    32768,
    65536,
    1 << 24,
    1 << 30,
    i32::MAX,
    i32::MIN,
    i32::MIN + 1,
];
const FLOATS: [f32; 12] =
    [0.0, -1.0, 1.0, 1e-45, 1e-20, 1e-7, 3e4, 1e12, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// Makes one change. A file that is too broken to find a place for it stays as it is.
pub fn mutate(file: &mut Vec<u8>, random: &mut Rng) {
    File { bytes: file, random }.mutate();
}

/// A flatbuffer. Tables, fields and vectors are positions in it, and fields have their slots in `tflite.fbs`.
struct File<'a> {
    bytes: &'a mut Vec<u8>,
    random: &'a mut Rng,
}

impl File<'_> {
    fn mutate(&mut self) -> Option<()> {
        let model = self.follow(0)?;
        let graph = self.any_table(model, 2)?;
        let (tensor, operator) = (self.any_table(graph, 0)?, self.any_table(graph, 3)?);
        match self.random.u8(..20) {
            0 => {
                let at = self.random.usize(..self.bytes.len());
                match self.random.u8(..3) {
                    0 => self.bytes.truncate(at),
                    1 => self.bytes[at] = self.random.u8(..),
                    _ => self.change_integer(at & !3)?,
                }
                Some(())
            }
            1 | 2 => self.change_list(tensor, 0, 4),
            3..=5 => self.change_dimension_everywhere(graph, tensor),
            6 => self.change_type(graph, tensor),
            7 => {
                // The buffer, `is_variable`, the operator's code, or the type of its options.
                let (table, slot) =
                    self.random.choice([(tensor, 2), (tensor, 5), (operator, 0), (operator, 3)])?;
                let value = self.random.u8(..8);
                self.write(self.field(table, slot)?, &[value])
            }
            8 => {
                let (code, builtin) = (self.any_table(model, 1)?, self.random.u8(..162));
                self.write(self.field(code, 0)?, &[builtin.min(127)]);
                self.write(self.field(code, 3)?, &[builtin])
            }
            9 | 10 => {
                let lists =
                    [(operator, 1), (operator, 1), (operator, 2), (operator, 8), (graph, 1), (graph, 2)];
                let (table, slot) = self.random.choice(lists)?;
                self.change_list(table, slot, 4)
            }
            11..=13 => self.change_options(operator),
            14..=16 => self.change_quantization(self.child(tensor, 4)?),
            17 | 18 => {
                // Constants hold axes, shapes, paddings and strides.
                let (start, len) = self.any_table(model, 4).and_then(|buffer| self.vector(buffer, 0))?;
                let word = self.random.choice(0..len / 4)?;
                self.change_integer(start + 4 * word)
            }
            _ => {
                // Fewer or other subgraphs, buffers, tensors or operators.
                let (table, slot) = self.random.choice([(model, 2), (model, 4), (graph, 0), (graph, 3)])?;
                let ((start, len), other) = (self.vector(table, slot)?, self.any_table(table, slot)?);
                let index = self.random.usize(..len);
                match self.random.bool() {
                    true => self.write(start - 4, &(index as u32).to_le_bytes()),
                    false => self.point(start + 4 * index, other),
                }
            }
        }
    }

    /// Changes an element or the length of a vector.
    fn change_list(&mut self, table: usize, slot: usize, width: usize) -> Option<()> {
        let (start, len) = self.vector(table, slot)?;
        if len > 0 && self.random.bool() {
            let index = self.random.usize(..len);
            return self.change_integer(start + width * index);
        }
        let mut items = self.bytes.get(start..start + width * len)?.to_vec();
        let at = width * self.random.usize(..=len);
        if at < items.len() && self.random.bool() {
            items.drain(at..at + width);
        } else {
            for _ in 0..self.random.choice([1, 1, 1, 2, 6])? {
                items.splice(at..at, 1u64.to_le_bytes().into_iter().take(width));
            }
        }
        let vector = self.append(&((items.len() / width) as u32).to_le_bytes());
        self.bytes.extend(items);
        self.point(self.field(table, slot)?, vector)
    }

    /// Keeps shapes consistent with each other, so that empty and huge tensors reach the kernels.
    fn change_dimension_everywhere(&mut self, graph: usize, tensor: usize) -> Option<()> {
        let (start, rank) = self.vector(tensor, 0)?;
        let axis = self.random.choice(0..rank)?;
        let old = self.integer(start + 4 * axis)?;
        let new = if self.random.u8(..3) == 0 { 0 } else { self.near(old) };
        let only_this_axis = self.random.bool();
        for tensor in self.tables(graph, 0)? {
            let Some((start, rank)) = self.vector(tensor, 0) else { continue };
            for at in (0..rank).filter(|&other| !only_this_axis || other == axis).map(|axis| start + 4 * axis)
            {
                if self.integer(at)? == old {
                    self.write(at, &new.to_le_bytes());
                }
            }
        }
        Some(())
    }

    /// Changes the type of one tensor, or of all that have its type.
    fn change_type(&mut self, graph: usize, tensor: usize) -> Option<()> {
        let ([old], new) = (self.read(self.field(tensor, 1)?)?, self.random.u8(..20));
        for tensor in if self.random.bool() { vec![tensor] } else { self.tables(graph, 0)? } {
            if let Some(at) = self.field(tensor, 1).filter(|&at| self.read(at) == Some([old])) {
                self.write(at, &[new]);
            }
        }
        Some(())
    }

    fn change_quantization(&mut self, quantization: usize) -> Option<()> {
        match self.random.u8(..8) {
            0 => self.change_list(quantization, 2, 4),
            1 | 2 => self.change_list(quantization, 3, 8),
            3 => self.change_integer(self.field(quantization, 6)?),
            _ => {
                let (start, len) = self.vector(quantization, 2)?;
                let at = start + 4 * self.random.choice(0..len)?;
                let scaled = f32::from_le_bytes(self.read(at)?) * 2f32.powi(self.random.i32(-40..40));
                let scale = if self.random.bool() { scaled } else { self.random.choice(FLOATS)? };
                self.write(at, &scale.to_le_bytes())
            }
        }
    }

    /// Replaces the options by a table that has every field, with one of them changed.
    fn change_options(&mut self, operator: usize) -> Option<()> {
        const SLOTS: usize = 8;
        if let Some((start, len)) = self.vector(operator, 5).filter(|&(_, len)| len > 0) {
            // A flexbuffer has its keys first and its values last.
            let (at, any) = (start + self.random.usize(len / 2..len), self.random.u8(..));
            let value = self.random.choice([0, 1, 0x7f, 0x80, 0xff, any])?;
            return self.write(at, &[value]);
        }
        let old = self.child(operator, 4)?;
        let used = (0..SLOTS).rfind(|&slot| self.field(old, slot).is_some()).unwrap_or(0);
        let changed = self.random.usize(..SLOTS.min(used + 3));
        let (mut vtable, mut values) = (vec![4 + 2 * SLOTS as u16, 4 + 4 * SLOTS as u16], Vec::new());
        for slot in 0..SLOTS {
            let value = self.field(old, slot).and_then(|at| self.integer(at));
            vtable.push(if value.is_some() || slot == changed { 4 + 4 * slot as u16 } else { 0 });
            values.extend(value.unwrap_or(0).to_le_bytes());
        }
        let vtable = self.append(&Vec::from_iter(vtable.into_iter().flat_map(u16::to_le_bytes)));
        let table = self.append(&[0; 4]);
        self.bytes.extend(values);
        self.write(table, &((table - vtable) as u32).to_le_bytes());
        self.change_integer(table + 4 + 4 * changed);
        self.point(self.field(operator, 4)?, table)
    }

    fn change_integer(&mut self, at: usize) -> Option<()> {
        let value = self.near(self.integer(at)?);
        self.write(at, &value.to_le_bytes())
    }

    /// A neighbour of `old`, a small number, or a limit of some type.
    fn near(&mut self, old: i32) -> i32 {
        match self.random.u8(..8) {
            0 | 1 => old.wrapping_add(if self.random.bool() { 1 } else { -1 }),
            2 | 3 => self.random.i32(-2..10),
            4 => FLOATS[self.random.usize(..FLOATS.len())].to_bits() as i32,
            _ => INTEGERS[self.random.usize(..INTEGERS.len())],
        }
    }

    fn read<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.bytes.get(at..)?.first_chunk().copied()
    }

    fn write(&mut self, at: usize, bytes: &[u8]) -> Option<()> {
        self.bytes.get_mut(at..at + bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// Appends a vector's length or a table, so that what follows its first word is aligned to 8.
    fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.bytes.len().next_multiple_of(8) + 4;
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        start
    }

    fn integer(&self, at: usize) -> Option<i32> {
        self.read(at).map(i32::from_le_bytes)
    }

    fn follow(&self, at: usize) -> Option<usize> {
        Some(at + usize::try_from(self.integer(at)?).ok()?)
    }

    fn point(&mut self, from: usize, to: usize) -> Option<()> {
        self.write(from, &(to.checked_sub(from)? as u32).to_le_bytes())
    }

    fn field(&self, table: usize, slot: usize) -> Option<usize> {
        let vtable = table.checked_add_signed(-(self.integer(table)? as isize))?;
        let entry = |at| self.read(vtable + at).map(u16::from_le_bytes).map(usize::from);
        let offset = entry(4 + 2 * slot).filter(|_| Some(4 + 2 * slot) < entry(0))?;
        (offset != 0).then_some(table + offset)
    }

    fn child(&self, table: usize, slot: usize) -> Option<usize> {
        self.follow(self.field(table, slot)?)
    }

    /// The position of the first element, and the length.
    fn vector(&self, table: usize, slot: usize) -> Option<(usize, usize)> {
        let at = self.child(table, slot)?;
        Some((at + 4, usize::try_from(self.integer(at)?).ok().filter(|&len| len < self.bytes.len())?))
    }

    fn tables(&self, table: usize, slot: usize) -> Option<Vec<usize>> {
        let (start, len) = self.vector(table, slot)?;
        (0..len).map(|index| self.follow(start + 4 * index)).collect()
    }

    fn any_table(&mut self, table: usize, slot: usize) -> Option<usize> {
        let tables = self.tables(table, slot)?;
        self.random.choice(tables)
    }
}
