//! MLIR text in TensorFlow's dialects, turned into the nodes and functions of a GraphDef.

mod body;
mod entries;
mod executor;
mod parse;
mod regions;
mod settings;
mod syntax;

use std::cell::RefCell;
use std::collections::HashMap;

use body::Body;
use syntax::{Operation, Region};

use super::scan::{Place, line_breaks};
use crate::import::invalid;
use crate::import::tensorflow::{Source, proto};
use crate::limits::Budget;
use crate::{Error, Result};

pub(super) const COMMENT: &str = "//";

/// What MLIR's binary form starts with.
pub(super) const BYTECODE: &[u8] = b"ML\xefR";

/// An MLIR module. All its functions are in the graph's library, and each entry point has a signature.
pub(in super::super) fn read(bytes: &[u8], budget: &Budget) -> Result<Source> {
    if bytes.starts_with(BYTECODE) {
        return Err(invalid("this is MLIR bytecode: print it as text first, with tf-opt"));
    }
    let file = parse::file(bytes)?;
    let module = Module::new(&file, budget)?;
    for function in module.functions() {
        let mut lowered = Body::new(&module).function(
            function.name,
            function.region,
            &Default::default(),
            body::yielded(function.region),
        )?;
        lowered.attributes = settings::of_function(function.operation);
        module.library.borrow_mut().push(lowered);
    }
    let mut source = entries::read(&module)?;
    source.graph.library = Some(proto::Library { functions: module.library.take() });
    Ok(source)
}

/// What the bodies of all functions share.
struct Module<'m> {
    file: &'m parse::File<'m>,
    /// Regions and entry points copy what they take from outside.
    budget: &'m Budget,
    operations: &'m [Operation<'m>],
    symbols: HashMap<&'m str, &'m Operation<'m>>,
    /// The offset of each line break.
    breaks: Vec<usize>,
    /// Whether any variable is written once it is initialized. If not, no call needs to run for its effects.
    has_state: bool,
    library: RefCell<Vec<proto::Function>>,
}

/// A function that has a body.
#[derive(Clone, Copy)]
struct Function<'m> {
    name: &'m str,
    operation: &'m Operation<'m>,
    region: &'m Region<'m>,
}

impl<'m> Module<'m> {
    fn new(file: &'m parse::File<'m>, budget: &'m Budget) -> Result<Self> {
        let mut operations = &file.operations[..];
        while let [only] = operations
            && matches!(&*only.name, "builtin.module" | "module")
        {
            operations = only.regions.first().map_or(&[], |region| &region.operations);
        }
        let breaks = line_breaks(file.scanner.text()).collect();
        let (symbols, library) = Default::default();
        let mut module = Self { file, budget, operations, symbols, breaks, has_state: false, library };
        for operation in operations {
            if !operation.name.starts_with("tf_saved_model.") && operation.name != "func.func" {
                let message = format!("expected one module of functions, found {}", operation.name);
                return Err(module.error(operation.place, message));
            }
            if let Some(name) = operation.attribute("sym_name").text()
                && module.symbols.insert(name, operation).is_some()
            {
                return Err(module.error(operation.place, format!("@{name} is defined twice")));
            }
        }
        let initializers = entries::initializers(&module);
        let mut others = module.functions().filter(|function| !initializers.contains(function.name));
        module.has_state = others.any(|function| function.region.descendants().any(body::writes_variable));
        Ok(module)
    }

    fn functions(&self) -> impl Iterator<Item = Function<'m>> + use<'m> {
        self.operations.iter().filter(|operation| operation.name == "func.func").filter_map(|operation| {
            let region = operation.regions.first().filter(|region| !region.operations.is_empty())?;
            Some(Function { name: operation.attribute("sym_name").text()?, operation, region })
        })
    }

    fn line(&self, place: Place) -> usize {
        self.breaks.partition_point(|&offset| offset < self.file.scanner.offset(place)) + 1
    }

    fn error(&self, place: Place, message: impl std::fmt::Display) -> Error {
        self.file.scanner.error(place, message)
    }
}
