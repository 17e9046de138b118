//! Errors: what went wrong, and where in the model.

use core::fmt;

use flatling_schema::{BuiltinOperator, ReadError, TensorType};

use crate::Backend;

/// The result of anything that does not know where in the model it is.
pub(crate) type Result<T, E = Cause> = core::result::Result<T, E>;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The bytes are not a readable model.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The model breaks a rule of the format, or its data is out of range.
    #[error("{0}")]
    Invalid(&'static str),
    /// The model is valid, but uses a feature that the runtime lacks.
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    /// None of the given kernels implements this operator.
    #[error("no kernel for this operator is available")]
    NoOperator,
    /// Some kernels implement this operator, but not for these types and shapes.
    #[error("no available kernel takes {input} to {output}{}", With(*weights))]
    NoKernel {
        /// The type of the first input.
        input: TensorType,
        /// The type of the second input, if there is one.
        weights: Option<TensorType>,
        /// The type of the first output.
        output: TensorType,
    },
    /// A custom operator lacks an option, or its value is of the wrong type or out of range.
    #[error("the option `{0}` is missing or invalid")]
    BadOption(&'static str),
    /// What a kernel returns to leave an operator to the next one. Loading never fails with this.
    #[error("the kernel does not apply")]
    Declined,
    /// The memory given is too small.
    #[error("the {arena} is too small: it needs {}{needed} bytes", if *exact { "" } else { "at least " })]
    ArenaTooSmall {
        /// Which memory.
        arena: ArenaKind,
        /// The size that it needs.
        needed: usize,
        /// False if the memory is too small even to work out the size, which is then a lower bound.
        exact: bool,
    },
    /// Weights are used in place, so they must be aligned.
    #[error("the model's bytes must start at a multiple of 4: wrap them in `Aligned`")]
    UnalignedModel,
    /// The plan is for another instruction set.
    #[error("the {0} back end cannot run here")]
    WrongBackend(Backend),
    /// An index or a name matches nothing.
    #[error("the model has no such {0}")]
    NoSuch(&'static str),
    /// A tensor was accessed as another type.
    #[error("the tensor holds {holds}, not {asked}")]
    WrongType {
        /// The tensor's type.
        holds: TensorType,
        /// The caller's type.
        asked: TensorType,
    },
    /// The caller's values do not fill the tensor exactly.
    #[error("the tensor holds {holds} values, not {given}")]
    WrongLength {
        /// The tensor's element count.
        holds: usize,
        /// The caller's count.
        given: usize,
    },
    /// Invoking overwrites the inputs, so each must be set every time.
    #[error(
        "input {0} is not set: an invocation overwrites its inputs, unless `Preserve::Inputs` keeps them"
    )]
    InputNotSet(usize),
    /// Inputs and outputs share memory, so setting an input ends the last results.
    #[error("there are no outputs: read them after invoking and before setting an input")]
    NoOutputs,
    /// See [`Interpreter::ended_early`](crate::Interpreter::ended_early).
    #[error("there are no outputs yet: a streaming operator ended the invocation to wait for more input")]
    EndedEarly,
    /// A loop may be endless.
    #[error("loops ran more than {0} times in one invocation: if that is right, raise `Config::loop_limit`")]
    LoopLimit(u32),
    /// The heap has no room for a plan, an arena or a tensor.
    #[cfg(feature = "alloc")]
    #[error("there is not enough memory for {0} more bytes")]
    OutOfMemory(usize),
    /// An owning interpreter has no plan for its inputs' present shapes.
    #[cfg(feature = "std")]
    #[error("the model is not prepared: allocate its tensors first, and again after resizing an input")]
    NotPrepared,
    /// The caller asked for the invocation to stop.
    #[cfg(feature = "std")]
    #[error("the invocation was cancelled")]
    Cancelled,
}

struct With(Option<TensorType>);

impl fmt::Display for With {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |dtype| write!(f, " with a second input of {dtype}"))
    }
}

/// A memory that the caller supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArenaKind {
    /// One memory for everything.
    #[error("arena")]
    Whole,
    /// The memory that lasts from one invocation to the next.
    #[error("persistent arena")]
    Persistent,
    /// The memory that models can share.
    #[error("scratch arena")]
    Scratch,
}

/// An operator of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperatorSite {
    /// Its position in its subgraph.
    pub index: u32,
    /// Its kind.
    pub code: BuiltinOperator,
    /// Padded with zeros. It is a copy, so that errors outlive the model.
    custom_name: [u8; Self::NAME_BYTES],
}

impl OperatorSite {
    const NAME_BYTES: usize = 36;

    #[inline(never)]
    pub(crate) fn new(index: usize, code: BuiltinOperator, name: &str) -> Self {
        let mut custom_name = [0; Self::NAME_BYTES];
        custom_name.iter_mut().zip(name.bytes()).for_each(|(kept, byte)| *kept = byte);
        Self { index: index as u32, code, custom_name }
    }

    /// The name of a custom operator, up to its 36th byte.
    pub fn custom_name(&self) -> Option<&str> {
        let text = self.custom_name.utf8_chunks().next()?.valid();
        (self.code == BuiltinOperator::Custom).then(|| text.trim_end_matches('\0'))
    }
}

impl fmt::Display for OperatorSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "operator {} ({}", self.index, self.code)?;
        self.custom_name().map_or(Ok(()), |name| write!(f, " {name}"))?;
        f.write_str(")")
    }
}

/// A tensor of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorSite {
    /// Its position in its subgraph.
    pub index: u32,
    /// Its type.
    pub dtype: TensorType,
}

/// Why a model could not be loaded or run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    /// What went wrong.
    pub cause: Cause,
    /// The subgraph that `operator` and `tensor` belong to.
    pub subgraph: u16,
    /// The operator concerned.
    pub operator: Option<OperatorSite>,
    /// The tensor concerned.
    pub tensor: Option<TensorSite>,
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { cause, subgraph: 0, operator: None, tensor: None }
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Cause::from(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.subgraph != 0 {
            write!(f, "subgraph {}: ", self.subgraph)?;
        }
        if let Some(operator) = self.operator {
            write!(f, "{operator}: ")?;
        }
        if let Some(TensorSite { index, dtype }) = self.tensor {
            write!(f, "tensor {index} ({dtype}): ")?;
        }
        self.cause.fmt(f)
    }
}

impl core::error::Error for Error {}

/// Logs the same text as `Display` gives.
#[cfg(feature = "defmt")]
macro_rules! format_as_displayed {
    ($($type:ty),*) => {$(
        impl defmt::Format for $type {
            fn format(&self, formatter: defmt::Formatter) {
                defmt::Display2Format(self).format(formatter);
            }
        }
    )*};
}
#[cfg(feature = "defmt")]
format_as_displayed!(Error, Cause);

/// Fails with [`Cause::Invalid`] unless `holds`.
pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Cause::Invalid(otherwise)) }
}

/// Fails with [`Cause::Unsupported`] if the model `uses` the feature.
pub(crate) fn refuse(uses: bool, feature: &'static str) -> Result<()> {
    if uses { Err(Cause::Unsupported(feature)) } else { Ok(()) }
}

/// Leaves the operator to the next kernel unless this one `applies`.
pub(crate) fn only_if(applies: bool) -> Result<()> {
    if applies { Ok(()) } else { Err(Cause::Declined) }
}
