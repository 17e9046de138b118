//! `flatling._native`, which the Python package wraps. `flatling/_native.pyi` has its types.

mod interpreter;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::interpreter::Runtime;
}
