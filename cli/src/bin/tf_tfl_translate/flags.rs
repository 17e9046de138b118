//! The flags, with the names and defaults of TensorFlow's tool.

use std::path::PathBuf;

/// Converts a TensorFlow graph to a TFLite file. Flags take one dash or two.
#[derive(clap::Parser)]
#[command(name = "tf_tfl_translate", version)]
pub struct Flags {
    /// A GraphDef, an MLIR file or a SavedModel's folder, or - for stdin
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// The file to write, or - for stdout
    #[arg(long, default_value = "-", value_name = "FILE")]
    pub o: PathBuf,
    /// Read MLIR text
    #[arg(long)]
    pub input_mlir: bool,
    /// Write MLIR text in the tfl dialect
    #[arg(long)]
    pub output_mlir: bool,

    /// The inputs, with commas between them
    #[arg(long, default_value = "", value_name = "NAMES", help_heading = "Graphs")]
    pub tf_input_arrays: String,
    /// Their types, such as DT_FLOAT; an empty one is the graph's
    #[arg(long, default_value = "", value_name = "TYPES", help_heading = "Graphs")]
    pub tf_input_data_types: String,
    /// Their shapes, such as 1,28,28:4; an unknown batch, -1 or ?, is 1
    #[arg(long, default_value = "", value_name = "SHAPES", help_heading = "Graphs")]
    pub tf_input_shapes: String,
    /// The outputs
    #[arg(long, default_value = "", value_name = "NAMES", help_heading = "Graphs")]
    pub tf_output_arrays: String,
    /// Nodes to run though no output needs them
    #[arg(long, default_value = "", value_name = "NAMES", help_heading = "Graphs")]
    pub tf_control_output_arrays: String,
    /// The OpDef of a custom operator, as text
    #[arg(long, value_name = "OPDEF", help_heading = "Graphs")]
    pub tf_custom_opdefs: Vec<String>,
    /// An MLIR or GraphDef file whose functions decompose the operators of their names
    #[arg(long, value_name = "FILE", help_heading = "Graphs")]
    pub composites: Vec<PathBuf>,

    /// Read a SavedModel's signatures
    #[arg(long, help_heading = "SavedModels")]
    pub savedmodel_signaturedefs_to_mlir: bool,
    /// The same
    #[arg(long, help_heading = "SavedModels")]
    pub savedmodel_objectgraph_to_mlir: bool,
    /// The tags of the graph
    #[arg(long, default_value = "serve", value_name = "TAGS", help_heading = "SavedModels")]
    pub tf_savedmodel_tags: String,
    /// The signatures, or else all
    #[arg(long, default_value = "", value_name = "NAMES", help_heading = "SavedModels")]
    pub tf_savedmodel_exported_names: String,

    /// DT_FLOAT, or DT_QINT8 or DT_QUINT8 for an integer model from the ranges that are given
    #[arg(long, default_value = "", value_name = "TYPE", help_heading = "Quantization")]
    pub tf_inference_type: String,
    /// The least value of each input
    #[arg(long, default_value = "", value_name = "NUMBERS", help_heading = "Quantization")]
    pub tf_input_min_values: String,
    /// The greatest value of each input
    #[arg(long, default_value = "", value_name = "NUMBERS", help_heading = "Quantization")]
    pub tf_input_max_values: String,
    /// The ranges of other tensors, as the text of a QuantizationInfo
    #[arg(long, default_value = "", value_name = "FILE", help_heading = "Quantization")]
    pub quant_stats: String,
    /// Keep the inputs and outputs of an integer model float
    #[arg(long, help_heading = "Quantization")]
    pub emit_quant_adaptor_ops: bool,
    /// NONE, INT8 or FLOAT16
    #[arg(
        long = "weight_quantization",
        default_value = "NONE",
        value_name = "TYPE",
        help_heading = "Quantization"
    )]
    pub weight_quantization: String,

    /// Only true is supported
    #[arg(long, default_value = "true", help_heading = "Operators")]
    pub emit_builtin_tflite_ops: bool,
    /// Write unknown operators as custom ones
    #[arg(long, help_heading = "Operators")]
    pub emit_custom_ops: bool,
    /// Accepted, but a graph that needs Flex operators is an error
    #[arg(long, help_heading = "Operators")]
    pub emit_select_tf_ops: bool,
    /// Only with --emit-select-tf-ops
    #[arg(long, default_value = "", value_name = "NAMES", help_heading = "Operators")]
    pub select_user_tf_ops: String,
    /// Write FULLY_CONNECTED in place of BATCH_MATMUL
    #[arg(long = "unfold_batchmatmul", help_heading = "Operators")]
    pub unfold_batchmatmul: bool,

    /// Print the source's name for each operation
    #[arg(long, help_heading = "MLIR text")]
    pub mlir_print_debuginfo: bool,
    /// Print those names without loc(...)
    #[arg(long, help_heading = "MLIR text")]
    pub mlir_pretty_debuginfo: bool,
    /// Print every operation in its generic form
    #[arg(long, help_heading = "MLIR text")]
    pub mlir_print_op_generic: bool,
    /// Leave out constants with more elements than this
    #[arg(long, value_name = "COUNT", help_heading = "MLIR text")]
    pub mlir_elide_elementsattrs_if_larger: Option<usize>,
    /// Print constants with more elements than this in hexadecimal; -1 for none
    #[arg(long, default_value_t = 100, value_name = "COUNT", help_heading = "MLIR text")]
    pub mlir_print_elementsattrs_with_hex_if_larger: i64,
    /// Print the graph to stderr between the stages
    #[arg(long, help_heading = "MLIR text")]
    pub mlir_print_ir_after_all: bool,
    /// The same
    #[arg(long, help_heading = "MLIR text")]
    pub mlir_print_ir_before_all: bool,
}

/// Switches that cannot change the result, because what they allow is always done or never needed.
pub const IDLE_SWITCHES: &[&str] = &[
    "allow-all-select-tf-ops",
    "convert_tf_while_to_tfl_while",
    "disable-hlo-to-tfl-conversion",
    "enable-composite-direct-lowering",
    "enable-dynamic-update-slice",
    "enable-hlo-to-tf-conversion",
    "guarantee-all-funcs-one-use",
    "legalize-custom-tensor-list-ops",
    "lower-tensor-list-ops",
    "mlir-disable-threading",
    "mlir-print-assume-verified",
    "mlir-print-ir-after-change",
    "mlir-print-ir-module-scope",
    "mlir-print-local-scope",
    "mlir-print-op-on-diagnostic",
    "mlir-print-stacktrace-on-diagnostic",
    "mlir-print-unique-ssa-ids",
    "tf-enable-shape-inference-on-import",
    "tf-upgrade-legacy",
    "unfold-large-splat-constant",
    // TensorFlow's tool takes these from the libraries that it links, and they do not change its file either.
    "disable-buffer-deduping",
    "disable-vhlo-to-stablehlo",
    "emit-stablehlo-ops",
    "post-training-quantization",
    "serialize-debug-metadata",
    "strip-debug-info",
    "tf-convert-legacy-fed-inputs",
    "tf-graph-as-function",
    "tf-prune-unused-nodes",
];

/// The same, for flags with a value.
pub const IDLE_SETTINGS: &[&str] = &["hlo-import-type", "model-origin-framework", "tf-debug-info"];

/// Switches that are errors when they are on, with the reasons.
pub const REFUSED_SWITCHES: &[(&str, &str)] = &[
    ("enable-stablehlo-conversion", "StableHLO is neither read nor written"),
    ("import-hlo", "HLO is not read; export the model with TensorFlow's operators"),
    ("mlir-print-value-users", "the text has no comments"),
    ("preserve-assert-op", "an assertion would be a Flex operator"),
    ("print-function-result-mapping", "use `flatling inspect` on the file"),
    ("reduce-type-precision", "weights are not packed into 4 bits"),
    ("use-buffer-offset", "weights stay inside the flatbuffer, which holds up to 1 GiB"),
    ("use-splatted-constant", "constants keep their values"),
];

/// Flags with a value that are errors, with the reasons.
pub const REFUSED_SETTINGS: &[(&str, &str)] = &[
    ("mlir-print-ir-after", "the passes are not MLIR's; use -mlir-print-ir-after-all"),
    ("mlir-print-ir-before", "the passes are not MLIR's; use -mlir-print-ir-before-all"),
];
