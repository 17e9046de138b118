//! The options of every command that reads a trained model.

use std::path::PathBuf;

use flatling_converter::Options;
use flatling_converter::tensorflow::TensorFlowOptions;

/// How to read a source.
#[derive(clap::Args)]
pub struct SourceArguments {
    /// The inputs to keep, in this order
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    inputs: Vec<String>,
    /// The outputs to keep, in this order
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    outputs: Vec<String>,
    /// The shape of an input, such as image=1,28,28,1 [default: the source's, with a batch of 1]
    #[arg(long, value_parser = named_shape, value_name = "NAME=DIMS")]
    input_shape: Vec<(String, Vec<usize>)>,
    /// Give a channels-first source NHWC inputs and outputs
    #[arg(long)]
    channels_last: bool,
    /// Start recurrent layers from zero on each invocation, even if the source's carry their state
    #[arg(long)]
    stateless: bool,
    #[command(flatten)]
    tensorflow: TensorFlow,
}

impl SourceArguments {
    /// The files that these options name, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tensorflow.composites.iter()
    }
}

impl From<SourceArguments> for Options {
    fn from(arguments: SourceArguments) -> Self {
        Self {
            inputs: arguments.inputs,
            outputs: arguments.outputs,
            input_shapes: arguments.input_shape,
            channels_last: arguments.channels_last,
            stateless: arguments.stateless,
            tensorflow: arguments.tensorflow.into(),
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "TensorFlow sources")]
struct TensorFlow {
    /// The tags of the SavedModel's graph [default: its only graph, or else serve]
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    tags: Vec<String>,
    /// The signatures to convert [default: all]
    #[arg(long, alias = "signature", value_delimiter = ',', value_name = "NAMES")]
    signatures: Vec<String>,
    /// Nodes to run on each invocation though no output needs them, such as assignments
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    control_outputs: Vec<String>,
    /// An MLIR or GraphDef file whose functions decompose the operators of their names
    #[arg(long, value_name = "FILE")]
    composites: Vec<PathBuf>,
    /// Write unknown operators as custom ones, for the runtime's user to supply
    #[arg(long)]
    custom_operators: bool,
}

impl From<TensorFlow> for TensorFlowOptions {
    fn from(
        TensorFlow { tags, signatures, control_outputs, composites, custom_operators }: TensorFlow,
    ) -> Self {
        Self { tags, signatures, control_outputs, composites, custom_operators, ..Self::default() }
    }
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let (name, dims) = text.rsplit_once('=').ok_or("expected NAME=DIMS, such as image=1,28,28,1")?;
    let size = |dim: &str| dim.trim().parse().map_err(|_| format!("'{dim}' is not a size"));
    Ok((name.into(), dims.split_terminator(',').map(size).collect::<Result<_, _>>()?))
}
