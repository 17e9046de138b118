//! The recorded case of every kernel: as it is, without its shapes, and damaged.

use std::collections::BTreeSet;
use std::fs;

use flatling_cases::Case;
use flatling_runtime::owned::{Model, Options, OwnedInterpreter};
use flatling_runtime::{Error, HeapArena, Inputs, Interpreter, ModelGraph, Operator, Shape};
use flatling_schema::{BuiltinOperator, view};

fn for_each_case(mut visit: impl FnMut(&Case)) {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/operators")).unwrap();
    for path in folder.map(|entry| entry.unwrap().path()).collect::<BTreeSet<_>>() {
        flatling_cases::parse(&fs::read(path).unwrap()).for_each(|case| visit(&case));
    }
}

fn open(file: Vec<u8>) -> Result<OwnedInterpreter, Error> {
    OwnedInterpreter::new(Model::new(file)?, Options::default())
}

#[test]
fn invoking_allocates_nothing_and_agrees_with_the_borrowing_interpreter() {
    for_each_case(|case| {
        let (mut owner, twin) = (open(case.model.into()).unwrap(), open(case.model.into()).unwrap());
        let program = twin.program().unwrap();
        let mut arena = HeapArena::new(program.arena_size());
        let mut borrower = Interpreter::new(program, &mut arena).unwrap();
        case.check(&mut borrower).unwrap_or_else(|failure| panic!("{}: {failure}", case.name));

        let (mut inputs, mut left) = (case.inputs, case.outputs.len());
        let counts = allocation_counter::measure(|| {
            loop {
                for index in 0..owner.signature().inputs.len() {
                    let input = owner.input(index).unwrap().into_bytes();
                    input.copy_from_slice(inputs.split_off(..input.len()).unwrap());
                }
                owner.invoke().unwrap();
                left -= (0..borrower.outputs().len())
                    .map(|index| owner.output(index).unwrap().as_bytes().len())
                    .sum::<usize>();
                if left == 0 && inputs.is_empty() {
                    break;
                }
            }
        });
        assert_eq!(counts.count_total, 0, "{}", case.name);
        for index in 0..borrower.outputs().len() {
            let (found, expected) = (owner.output(index).unwrap(), borrower.output(index).unwrap());
            assert_eq!(found.as_bytes(), expected.as_bytes(), "{}", case.name);
        }
    });
}

/// `file` without the shape of any result that its operator's rule gives from the inputs alone.
fn without_shapes(file: &[u8]) -> Vec<u8> {
    struct Bare<'a>(flatling_runtime::Node<'a>);
    impl Inputs for Bare<'_> {
        fn count(&self) -> usize {
            self.0.count()
        }
        fn optional(
            &self,
            index: usize,
        ) -> Result<Option<flatling_runtime::TensorInfo<'_>>, flatling_runtime::Cause> {
            self.0.optional(index)
        }
    }
    let (model, mut erased) = (view::Model::read(file).unwrap(), file.to_vec());
    for subgraph in 0..model.subgraphs().unwrap().len() {
        let graph = ModelGraph::new(model, subgraph).unwrap();
        let nodes: Vec<_> =
            (0..graph.node_count().unwrap()).map(|index| graph.node(index).unwrap()).collect();
        let has_rule = |node: &&flatling_runtime::Node| {
            Operator::read(node)
                .and_then(|operator| operator.infer(&Bare(**node), &mut |_, _| Ok(())))
                .is_ok()
        };
        // Only the file knows the size of a list that a loop splices.
        let may_splice = |node: &&flatling_runtime::Node| {
            node.count() == 3 && node.code() == BuiltinOperator::Concatenation
        };
        for index in nodes
            .iter()
            .filter(has_rule)
            .filter(|node| !may_splice(node))
            .flat_map(|node| node.output_indices())
        {
            let shape = graph.tensor_view(index).unwrap().shape().unwrap();
            if !shape.is_empty() {
                let start = shape.as_ptr().addr() - file.as_ptr().addr();
                erased[start - 4..start].fill(0);
            }
        }
    }
    erased
}

#[test]
fn missing_shapes_are_inferred() {
    let mut erased_count = 0;
    for_each_case(|case| {
        let file = without_shapes(case.model);
        erased_count += usize::from(file != case.model);
        let owner = open(file).unwrap_or_else(|error| panic!("{}: {error}", case.name));
        let program = owner.program().unwrap();
        let checked =
            case.check(&mut Interpreter::new(program, &mut HeapArena::new(program.arena_size())).unwrap());
        checked.unwrap_or_else(|failure| panic!("{}: {failure}", case.name));
    });
    assert!(erased_count > 500, "{erased_count}");
}

#[test]
fn damaged_models_and_odd_shapes_never_panic() {
    let (mut random, mut ran) = (fastrand::Rng::with_seed(7), 0);
    let mut options = Options::default();
    options.config.loop_limit = 8;
    let rounds = std::env::var("FLATLING_MUTANTS").map_or(4, |count| count.parse().unwrap());
    for_each_case(|case| {
        for round in 0..rounds {
            let mut file = case.model.to_vec();
            for _ in 0..round % 4 {
                file[random.usize(..case.model.len()) & !3] = random.u8(..8);
            }
            let attempt = Model::new(file).and_then(|model| {
                let mut interpreter = OwnedInterpreter::unprepared(model, options)?;
                for input in interpreter.signature().inputs.clone() {
                    let dims = *interpreter.buffer(input)?.shape();
                    let dims =
                        dims.iter().map(|&dim| if random.u8(..4) == 0 { random.usize(..6) } else { dim });
                    interpreter.resize(input, Shape::new(dims)?)?;
                }
                interpreter.prepare()?;
                if interpreter.program()?.arena_size() < 1 << 16 { interpreter.invoke() } else { Ok(()) }
            });
            ran += usize::from(attempt.is_ok());
        }
    });
    assert!(ran > 500, "{ran}");
}
