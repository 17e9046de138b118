//! Checks a case as an app runs it.

use flatling_runtime::{Backend, Config, Interpreter, Mode, Plan, Threads, kernels};

use crate::{Case, Failure};

impl Case<'_> {
    /// Runs the samples on `backend`: first alone, and then with `threads`.
    pub fn check_hosted(&self, backend: Backend, threads: &mut Threads) -> Result<(), Failure> {
        let plan =
            Plan::new(self.model, Config { backend, mode: Mode::Hosted, ..Config::new(kernels::ALL) })?;
        for has_threads in [false, true] {
            let mut arena = plan.arena();
            // As floats these are NaN, so a result shows whether anything stale went into it.
            arena.fill(0xff);
            let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
            if has_threads {
                interpreter.set_threads(threads);
            }
            self.check(&mut interpreter)?;
        }
        Ok(())
    }
}
