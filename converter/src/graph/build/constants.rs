//! Constants that builders make up.

use flatling_runtime::Element;

use crate::graph::{Graph, Shape, TensorType, Value, ValueId};
use crate::limits::TABLE_ENTRIES;
use crate::{Error, Result};

/// `element` for each of `len` positions, unless that would be absurdly many.
pub(crate) fn tabulate<T>(len: usize, element: impl FnMut(usize) -> T) -> Result<Vec<T>> {
    if len > TABLE_ENTRIES {
        let reason = format!("it needs a table of {len} entries: make its tensors smaller");
        return Err(Error::unsupported("", reason));
    }
    Ok((0..len).map(element).collect())
}

impl Graph {
    /// Adds a constant of the given dimensions.
    pub fn constant<T: Element + Send>(&mut self, dims: &[usize], elements: Vec<T>) -> Result<ValueId> {
        let shape = Shape::new(dims.iter().copied())?;
        if shape.elements() != elements.len() {
            let (scope, len) = (&self.scope, elements.len());
            return Err(Error::Source(format!("'{scope}' has {len} values for a constant of shape {shape}")));
        }
        Ok(self.add_value(Value::constant(shape, elements)))
    }

    /// Adds a constant of one dimension.
    pub fn vector<T: Element + Send>(&mut self, elements: Vec<T>) -> Result<ValueId> {
        self.constant(&[elements.len()], elements)
    }

    /// Adds a constant of no dimensions.
    pub fn scalar<T: Element + Send>(&mut self, element: T) -> ValueId {
        self.add_value(Value::constant(Shape::default(), vec![element]))
    }

    /// Adds `number` as a scalar of the type of `like`.
    pub fn number_like(&mut self, number: f32, like: ValueId) -> Result<ValueId> {
        let number = self.scalar(number);
        self.cast(number, self[like].dtype)
    }

    /// Adds an int32 list of sizes or axes.
    pub fn indices(&mut self, indices: &[usize]) -> Result<ValueId> {
        self.vector(indices.iter().map(|&index| i32::try_from(index).unwrap_or(i32::MAX)).collect())
    }

    /// Adds a float constant of zeros.
    pub fn zeros(&mut self, dims: &[usize]) -> Result<ValueId> {
        self.table(dims, |_| 0f32)
    }

    /// Adds a constant of `dtype` and `dims` with `element` everywhere.
    pub fn filled(&mut self, element: i32, dtype: TensorType, dims: &[usize]) -> Result<ValueId> {
        let element = self.scalar(element);
        let element = self.cast(element, dtype)?;
        self.broadcast_to(element, dims)
    }

    /// Adds a constant with no elements, which the file format cannot tell from a computed tensor.
    pub fn empty(&mut self, dtype: TensorType, shape: Shape) -> ValueId {
        self.add_value(Value { data: Some(Default::default()), ..Value::new(dtype, shape) })
    }

    /// Adds a constant of `dims` that has `element` of each position, counted through all axes.
    pub fn table<T: Element + Send>(
        &mut self,
        dims: &[usize],
        element: impl FnMut(usize) -> T,
    ) -> Result<ValueId> {
        self.constant(dims, tabulate(Shape::new(dims.iter().copied())?.elements(), element)?)
    }

    /// Adds an int32 constant of `dims` that counts up from zero.
    pub fn iota(&mut self, dims: &[usize]) -> Result<ValueId> {
        self.table(dims, |at| at as i32)
    }

    /// Adds a constant of `dims` that is true where `element` says so.
    pub fn booleans(&mut self, dims: &[usize], element: impl Fn(usize) -> bool) -> Result<ValueId> {
        let constant = self.table(dims, |at| u8::from(element(at)))?;
        self[constant].dtype = TensorType::Bool;
        Ok(constant)
    }

    /// Adds a matrix that is true on the diagonals that `keeps`. Those above the main one count from 1.
    pub fn diagonals(&mut self, [rows, columns]: [usize; 2], keeps: impl Fn(i64) -> bool) -> Result<ValueId> {
        self.booleans(&[rows, columns], |at| keeps((at % columns) as i64 - (at / columns) as i64))
    }
}
