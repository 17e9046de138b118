//! Builds small models, valid or not, and runs them.

use bytes::Bytes;
use flatling_runtime::{Config, Element, Error, HeapArena, Interpreter, Plan, TensorType, kernels};
use flatling_schema::options::{IfOptions, WhileOptions};
use flatling_schema::{BufferPool, BuiltinOperator, FORMAT_VERSION, owned};

/// A model under construction. Tensors and operators go to the subgraph that `current` picks.
pub struct Model {
    pub file: owned::Model,
    pub buffers: BufferPool,
    current: usize,
}

impl Model {
    /// The file whose main graph `build` fills in. It returns the outputs.
    pub fn build(build: impl FnOnce(&mut Self) -> Vec<i32>) -> HeapArena {
        let file = owned::Model { version: FORMAT_VERSION, ..Default::default() };
        let mut model = Self { file, buffers: BufferPool::default(), current: 0 };
        model.subgraph(build);
        let bytes = owned::Model { buffers: model.buffers.finish(), ..model.file }.to_bytes();
        let mut aligned = HeapArena::new(bytes.len());
        aligned.copy_from_slice(&bytes);
        aligned
    }

    /// Adds a subgraph, and returns its index.
    pub fn subgraph(&mut self, build: impl FnOnce(&mut Self) -> Vec<i32>) -> i32 {
        let outer = std::mem::replace(&mut self.current, self.file.subgraphs.len());
        self.file.subgraphs.push(Default::default());
        self.graph().outputs = build(self);
        std::mem::replace(&mut self.current, outer) as i32
    }

    pub fn signature(&mut self, key: &str, subgraph: i32) {
        let signature = owned::Signature { key: key.into(), subgraph: subgraph as u32, ..Default::default() };
        self.file.signatures.push(signature);
    }

    pub fn graph(&mut self) -> &mut owned::Subgraph {
        &mut self.file.subgraphs[self.current]
    }

    pub fn at(&mut self, tensor: i32) -> &mut owned::Tensor {
        &mut self.graph().tensors[tensor as usize]
    }

    pub fn tensor(&mut self, dtype: TensorType, shape: &[i32]) -> i32 {
        let tensors = &mut self.graph().tensors;
        let name = format!("t{}", tensors.len());
        tensors.push(owned::Tensor { dtype, shape: shape.into(), name, ..Default::default() });
        tensors.len() as i32 - 1
    }

    /// A new tensor of the same type and shape.
    pub fn like(&mut self, tensor: i32) -> i32 {
        let owned::Tensor { dtype, shape, .. } = self.at(tensor).clone();
        self.tensor(dtype, &shape)
    }

    pub fn input(&mut self, dtype: TensorType, shape: &[i32]) -> i32 {
        let tensor = self.tensor(dtype, shape);
        self.graph().inputs.push(tensor);
        tensor
    }

    /// Inputs that are float vectors of the given lengths.
    pub fn floats<const N: usize>(&mut self, lengths: [i32; N]) -> [i32; N] {
        lengths.map(|len| self.input(TensorType::Float32, &[len]))
    }

    pub fn constant<T: Element>(&mut self, values: &[T]) -> i32 {
        let tensor = self.tensor(T::TYPE, &[values.len() as i32]);
        self.at(tensor).buffer = self.buffers.add(Bytes::copy_from_slice(bytemuck::cast_slice(values)));
        tensor
    }

    pub fn truth(&mut self, value: bool) -> i32 {
        let tensor = self.constant(&[u8::from(value)]);
        self.at(tensor).dtype = TensorType::Bool;
        tensor
    }

    pub fn operator(
        &mut self,
        code: BuiltinOperator,
        inputs: &[i32],
        outputs: &[i32],
    ) -> &mut owned::Operator {
        let code_index = self.file.operator_codes.len() as u32;
        self.file.operator_codes.push(owned::OperatorCode::new(code, 1));
        let (inputs, outputs) = (inputs.into(), outputs.into());
        self.graph().operators.push_mut(owned::Operator { code_index, inputs, outputs, ..Default::default() })
    }

    /// An operator whose one output is like its first input.
    pub fn apply(&mut self, code: BuiltinOperator, inputs: &[i32]) -> i32 {
        let output = self.like(inputs[0]);
        self.operator(code, inputs, &[output]);
        output
    }

    /// An operator whose second input is one number.
    pub fn apply_with(&mut self, code: BuiltinOperator, input: i32, number: f32) -> i32 {
        let number = self.constant(&[number]);
        let output = self.apply(code, &[input, number]);
        if code == BuiltinOperator::Less {
            self.at(output).dtype = TensorType::Bool;
        }
        output
    }

    /// A custom operator. Whole numbers are stored as integers.
    pub fn custom(&mut self, name: &str, options: &[(&str, f64)], inputs: &[i32], outputs: &[i32]) {
        let mut builder = flexbuffers::Builder::default();
        let mut map = builder.start_map();
        for &(key, value) in options {
            if value.fract() == 0.0 { map.push(key, value as i64) } else { map.push(key, value) }
        }
        map.end_map();
        self.operator(BuiltinOperator::Custom, inputs, outputs).custom_options = builder.take_buffer().into();
        self.file.operator_codes.last_mut().unwrap().custom_name = name.into();
    }

    /// An IF whose outputs are like its arguments.
    pub fn branch(&mut self, condition: i32, [then, otherwise]: [i32; 2], arguments: &[i32]) -> Vec<i32> {
        let outputs: Vec<_> = arguments.iter().map(|&argument| self.like(argument)).collect();
        self.operator(BuiltinOperator::If, &[&[condition], arguments].concat(), &outputs).options =
            IfOptions { then_subgraph: then, else_subgraph: otherwise }.into();
        outputs
    }

    /// A WHILE that runs `body` `turns` times. The counter is added behind the body's own inputs and outputs.
    pub fn repeat(
        &mut self,
        turns: f32,
        initial: &[i32],
        body: impl FnOnce(&mut Self) -> Vec<i32>,
    ) -> Vec<i32> {
        let like: Vec<_> = initial.iter().map(|&tensor| self.at(tensor).clone()).collect();
        let condition_subgraph = self.subgraph(|model| {
            like.iter().for_each(|tensor| _ = model.input(tensor.dtype, &tensor.shape));
            let [counter] = model.floats([1]);
            vec![model.apply_with(BuiltinOperator::Less, counter, turns)]
        });
        let body_subgraph = self.subgraph(|model| {
            let (outputs, [counter]) = (body(model), model.floats([1]));
            [outputs, vec![model.apply_with(BuiltinOperator::Add, counter, 1.0)]].concat()
        });
        let inputs = [initial, &[self.constant(&[0f32])]].concat();
        let outputs: Vec<_> = inputs.iter().map(|&input| self.like(input)).collect();
        self.operator(BuiltinOperator::While, &inputs, &outputs).options =
            WhileOptions { condition_subgraph, body_subgraph }.into();
        outputs[..initial.len()].into()
    }

    pub fn handle(&mut self, name: &str) -> i32 {
        let handle = self.tensor(TensorType::Resource, &[]);
        self.operator(BuiltinOperator::VarHandle, &[], &[handle]).options =
            owned::VarHandleOptions { name: name.into(), ..Default::default() }.into();
        handle
    }

    /// Reads a variable that holds `len` floats.
    pub fn read(&mut self, handle: i32, len: i32) -> i32 {
        let output = self.tensor(TensorType::Float32, &[len]);
        self.operator(BuiltinOperator::ReadVariable, &[handle], &[output]);
        output
    }

    pub fn assign(&mut self, handle: i32, value: i32) {
        self.operator(BuiltinOperator::AssignVariable, &[handle, value], &[]);
    }
}

/// The plan that a device would make.
pub fn plan(model: &[u8]) -> Result<Plan<'_>, Error> {
    Plan::new(model, Config::new(kernels::ALL))
}

/// Why `model` is refused.
pub fn refusal(model: &[u8]) -> String {
    plan(model).map(drop).unwrap_err().to_string()
}

/// An interpreter in an arena of exactly the stated size, which starts out dirty.
pub fn load_with<'a>(model: &'a [u8], config: Config<'a>) -> Interpreter<'a> {
    let size = Plan::new(model, config).unwrap().sizes().loaded_arena();
    let arena = &mut bytemuck::cast_slice_mut(vec![u64::MAX; size.div_ceil(8)].leak())[..size];
    Interpreter::load_with(model, config, arena).unwrap()
}

pub fn load(model: &[u8]) -> Interpreter<'_> {
    load_with(model, Config::new(kernels::ALL))
}

/// Invokes a model whose inputs and outputs have one type each.
pub fn run<In: Element, Out: Element>(interpreter: &mut Interpreter, inputs: &[&[In]]) -> Vec<Vec<Out>> {
    inputs
        .iter()
        .enumerate()
        .for_each(|(index, input)| interpreter.input(index).unwrap().set(input).unwrap());
    interpreter.invoke().unwrap();
    let output = |index| interpreter.output(index).unwrap().as_slice().unwrap().to_vec();
    (0..interpreter.outputs().len()).map(output).collect()
}

/// [`run`] for floats.
pub fn call(interpreter: &mut Interpreter, inputs: &[&[f32]]) -> Vec<Vec<f32>> {
    run(interpreter, inputs)
}
