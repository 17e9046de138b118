//! Every recorded case, with each way of preparing a model and on each back end that runs here.

use std::fs;

use flatling_cases::{Case, Failure};
use flatling_runtime::{Backend, Config, HeapArena, Interpreter, Mode, Plan, kernels};

fn check(case: &Case, config: Config) -> Result<(), Failure> {
    let plan = Plan::new(case.model, config)?;
    if config.mode == Mode::Loaded {
        let mut arena = HeapArena::new(plan.sizes().loaded_arena());
        case.check(&mut Interpreter::load_with(case.model, config, &mut arena)?)
    } else {
        case.check(&mut Interpreter::new(plan.program(), &mut plan.arena())?)
    }
}

#[test]
fn recorded_results_hold() {
    let (mut count, mut failures) = (0, Vec::new());
    for entry in fs::read_dir(flatling_tests::fixture("operators")).unwrap() {
        for case in flatling_cases::parse(&fs::read(entry.unwrap().path()).unwrap()) {
            count += 1;
            for &backend in Backend::ALL.iter().filter(|backend| backend.is_available()) {
                for mode in [Mode::Loaded, Mode::BuiltIn, Mode::Hosted] {
                    let result = check(&case, Config { backend, mode, ..Config::new(kernels::ALL) });
                    failures.extend(
                        result.err().map(|failure| format!("{}, {backend}, {mode:?}: {failure}", case.name)),
                    );
                }
            }
        }
    }
    assert!(count > 0 && failures.is_empty(), "{count} cases:\n{}", failures.join("\n"));
}
