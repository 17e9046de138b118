//! `flatling._native`, which the Python package wraps. `flatling/_native.pyi` has its types.

mod interpreter;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::process::ExitCode;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::interpreter::Runtime;
    use crate::interpreter::value_error;

    /// Runs a command line, and returns its result and its warnings.
    #[pyfunction]
    fn call_command(python: Python, words: Vec<OsString>) -> PyResult<(String, Vec<String>)> {
        python.detach(|| flatling::command::call(words)).map_err(|error| value_error(format!("{error:#}")))
    }

    /// Runs a command line as the program does, and returns whether it succeeded.
    #[pyfunction]
    fn run_command(words: Vec<OsString>) -> bool {
        flatling::command::main(words) == ExitCode::SUCCESS
    }
}
