//! Random programs of branches, loops and variables, against an evaluator that shares no memory.
//!
//! The vectors take several pieces each, so the planner overlaps them wherever it believes that it can.

use fastrand::Rng;
use flatling_runtime::schema::BuiltinOperator::{Add, Mul, Reshape};
use flatling_runtime::{Config, Preserve, kernels};

use crate::model::{Model, call, load_with};

const LEN: i32 = 2500;
const VARIABLES: [&str; 2] = ["first", "second"];

/// Numbers are positions among a block's values: its inputs, then what each statement adds.
enum Statement {
    Add(usize, usize),
    Scale(usize),
    Alias(usize),
    Read(usize),
    Assign(usize, usize),
    If(bool, [Block; 2], Vec<usize>),
    Repeat(u8, Block, Vec<usize>),
}

/// It has as many inputs as outputs.
struct Block {
    statements: Vec<Statement>,
    outputs: Vec<usize>,
}

impl Block {
    fn random(rng: &mut Rng, width: usize, depth: u32) -> Self {
        let mut count = width;
        let statements = (0..rng.usize(..6)).map(|_| {
            let arguments: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.usize(..count)).collect();
            let (first, width, variable) = (arguments[0], arguments.len(), rng.usize(..VARIABLES.len()));
            let block = |rng: &mut Rng| Self::random(rng, width, depth - 1);
            let (statement, added) = match rng.u8(..if depth == 0 { 6 } else { 9 }) {
                0 | 1 => (Statement::Add(first, rng.usize(..count)), 1),
                2 => (Statement::Scale(first), 1),
                3 => (Statement::Alias(first), 1),
                4 => (Statement::Read(variable), 1),
                5 => (Statement::Assign(variable, first), 0),
                6 => (Statement::If(rng.bool(), [block(rng), block(rng)], arguments), width),
                _ => (Statement::Repeat(rng.u8(..4), block(rng), arguments), width),
            };
            count += added;
            statement
        });
        let statements = statements.collect();
        // Late values are preferred, since they depend on more.
        Self { statements, outputs: (0..width).map(|_| rng.usize(..count).max(rng.usize(..count))).collect() }
    }

    fn build(&self, model: &mut Model) -> Vec<i32> {
        let mut values: Vec<_> = self.outputs.iter().map(|_| model.floats([LEN])[0]).collect();
        let handles = VARIABLES.map(|name| model.handle(name));
        for statement in &self.statements {
            values.extend(match statement {
                Statement::Add(a, b) => vec![model.apply(Add, &[values[*a], values[*b]])],
                Statement::Scale(value) => vec![model.apply_with(Mul, values[*value], -0.75)],
                Statement::Alias(value) => vec![model.apply(Reshape, &[values[*value]])],
                Statement::Read(variable) => vec![model.read(handles[*variable], LEN)],
                Statement::Assign(variable, value) => {
                    model.assign(handles[*variable], values[*value]);
                    vec![]
                }
                Statement::If(condition, blocks, arguments) => {
                    let branches = blocks.each_ref().map(|block| model.subgraph(|model| block.build(model)));
                    let condition = model.truth(*condition);
                    model.branch(condition, branches, &pick(&values, arguments))
                }
                Statement::Repeat(turns, body, arguments) => {
                    model.repeat((*turns).into(), &pick(&values, arguments), |model| body.build(model))
                }
            });
        }
        pick(&values, &self.outputs)
    }

    fn evaluate(&self, mut values: Vec<Vec<f32>>, variables: &mut [Vec<f32>]) -> Vec<Vec<f32>> {
        for statement in &self.statements {
            values.extend(match statement {
                Statement::Add(a, b) => {
                    vec![values[*a].iter().zip(&values[*b]).map(|(a, b)| a + b).collect()]
                }
                Statement::Scale(value) => vec![values[*value].iter().map(|value| value * -0.75).collect()],
                Statement::Alias(value) => vec![values[*value].clone()],
                Statement::Read(variable) => vec![variables[*variable].clone()],
                Statement::Assign(variable, value) => {
                    variables[*variable].clone_from(&values[*value]);
                    vec![]
                }
                Statement::If(condition, blocks, arguments) => {
                    blocks[usize::from(!condition)].evaluate(pick(&values, arguments), variables)
                }
                Statement::Repeat(turns, body, arguments) => {
                    (0..*turns).fold(pick(&values, arguments), |values, _| body.evaluate(values, variables))
                }
            });
        }
        pick(&values, &self.outputs)
    }
}

fn pick<T: Clone>(values: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| values[position].clone()).collect()
}

#[test]
fn random_programs_give_what_their_statements_mean() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let program = Block::random(rng, 2, 2);
        let model = Model::build(|model| program.build(model));
        let preserve = if seed % 8 == 0 { Preserve::Everything } else { Preserve::Outputs };
        let mut interpreter = load_with(&model, Config { preserve, ..Config::new(kernels::ALL) });
        let mut variables = VARIABLES.map(|_| vec![0.0; LEN as usize]);
        for _ in 0..2 {
            let inputs: [Vec<_>; 2] = [(); 2].map(|()| (0..LEN).map(|_| rng.f32()).collect());
            let found = call(&mut interpreter, &[&inputs[0], &inputs[1]]);
            assert!(found == program.evaluate(inputs.into(), &mut variables), "seed {seed}");
        }
    }
}
