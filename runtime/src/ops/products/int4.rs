//! Weights of four bits, two to a byte with the first in the low half.

use crate::ops::prelude::*;

/// `weights` as int8. Packed ones go to a table where tables are cheap, and else to scratch memory each time.
pub fn unpacked(weights: &TensorInfo, plan: &mut PlanBuilder) -> Result<Value> {
    if let Some(packed) = weights.data.filter(|_| plan.tables_are_cheap()) {
        return plan.table_value(weights.elements(), |table| {
            unpack(packed, 0, table);
            Ok(())
        });
    }
    let (packed, unpacked) = (plan.value(weights)?, plan.temporary(weights.elements())?);
    plan.emit::<Unpack>((), StepSpec::new(packed, unpacked, Rows::new(weights.elements(), 6)))?;
    Ok(unpacked)
}

fn unpack(packed: &[u8], first: usize, values: &mut [i8]) {
    for (index, value) in (first..).zip(values) {
        *value = (packed[index / 2] >> (index % 2 * 4) << 4).cast_signed() >> 4;
    }
}

/// Widens int4 to int8.
pub struct Unpack;

impl Routine for Unpack {
    type Params = ();

    fn run(_: &(), piece: &mut Piece) -> Result<()> {
        let first = piece.rows.start;
        piece.open(|Operands { input, output, .. }| {
            unpack(input, first, output);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn unpacks_from_either_half_of_a_byte() {
        let mut values = [0; 3];
        super::unpack(&[0x81, 0xf7], 1, &mut values);
        assert_eq!(values, [-8, 7, -1]);
    }
}
