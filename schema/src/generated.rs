// Generated from tflite.fbs by `cargo xtask schema`. Do not edit.

pub mod enums {
    enumeration! {
        /// The type of a tensor's elements.
        TensorType: i8 {
            Float32 = 0 "FLOAT32",
            Float16 = 1 "FLOAT16",
            Int32 = 2 "INT32",
            Uint8 = 3 "UINT8",
            Int64 = 4 "INT64",
            String = 5 "STRING",
            Bool = 6 "BOOL",
            Int16 = 7 "INT16",
            Complex64 = 8 "COMPLEX64",
            Int8 = 9 "INT8",
            Float64 = 10 "FLOAT64",
            Complex128 = 11 "COMPLEX128",
            Uint64 = 12 "UINT64",
            Resource = 13 "RESOURCE",
            Variant = 14 "VARIANT",
            Uint32 = 15 "UINT32",
            Uint16 = 16 "UINT16",
            Int4 = 17 "INT4",
            Bfloat16 = 18 "BFLOAT16",
            Int2 = 19 "INT2",
            Uint4 = 20 "UINT4",
            Float8E4m3fn = 21 "FLOAT8_E4M3FN",
            Float8E5m2 = 22 "FLOAT8_E5M2",
        }
    }
    enumeration! {
        /// Whether a sliding window may reach past the border.
        Padding: i8 {
            Same = 0 "SAME",
            Valid = 1 "VALID",
        }
    }
    enumeration! {
        /// A function that an operator applies to its result.
        Activation: i8 {
            None = 0 "NONE",
            Relu = 1 "RELU",
            ReluN1To1 = 2 "RELU_N1_TO_1",
            Relu6 = 3 "RELU6",
            Tanh = 4 "TANH",
            SignBit = 5 "SIGN_BIT",
        }
    }
    enumeration! {
        /// The order of a fully connected layer's weights.
        WeightOrder: i8 {
            RowMajor = 0 "ROW_MAJOR",
            Shuffled = 1 "SHUFFLED",
        }
    }
    enumeration! {
        /// Whether mirrored padding skips the border element (REFLECT) or repeats it (SYMMETRIC).
        MirrorMode: i8 {
            Reflect = 0 "REFLECT",
            Symmetric = 1 "SYMMETRIC",
        }
    }
    enumeration! {
        /// Every builtin operator, numbered from zero.
        BuiltinOperator: i32 {
            Add = 0 "ADD",
            AveragePool2d = 1 "AVERAGE_POOL_2D",
            Concatenation = 2 "CONCATENATION",
            Conv2d = 3 "CONV_2D",
            DepthwiseConv2d = 4 "DEPTHWISE_CONV_2D",
            DepthToSpace = 5 "DEPTH_TO_SPACE",
            Dequantize = 6 "DEQUANTIZE",
            EmbeddingLookup = 7 "EMBEDDING_LOOKUP",
            Floor = 8 "FLOOR",
            FullyConnected = 9 "FULLY_CONNECTED",
            HashtableLookup = 10 "HASHTABLE_LOOKUP",
            L2Normalization = 11 "L2_NORMALIZATION",
            L2Pool2d = 12 "L2_POOL_2D",
            LocalResponseNormalization = 13 "LOCAL_RESPONSE_NORMALIZATION",
            Logistic = 14 "LOGISTIC",
            LshProjection = 15 "LSH_PROJECTION",
            Lstm = 16 "LSTM",
            MaxPool2d = 17 "MAX_POOL_2D",
            Mul = 18 "MUL",
            Relu = 19 "RELU",
            ReluN1To1 = 20 "RELU_N1_TO_1",
            Relu6 = 21 "RELU6",
            Reshape = 22 "RESHAPE",
            ResizeBilinear = 23 "RESIZE_BILINEAR",
            Rnn = 24 "RNN",
            Softmax = 25 "SOFTMAX",
            SpaceToDepth = 26 "SPACE_TO_DEPTH",
            Svdf = 27 "SVDF",
            Tanh = 28 "TANH",
            ConcatEmbeddings = 29 "CONCAT_EMBEDDINGS",
            SkipGram = 30 "SKIP_GRAM",
            Call = 31 "CALL",
            Custom = 32 "CUSTOM",
            EmbeddingLookupSparse = 33 "EMBEDDING_LOOKUP_SPARSE",
            Pad = 34 "PAD",
            UnidirectionalSequenceRnn = 35 "UNIDIRECTIONAL_SEQUENCE_RNN",
            Gather = 36 "GATHER",
            BatchToSpaceNd = 37 "BATCH_TO_SPACE_ND",
            SpaceToBatchNd = 38 "SPACE_TO_BATCH_ND",
            Transpose = 39 "TRANSPOSE",
            Mean = 40 "MEAN",
            Sub = 41 "SUB",
            Div = 42 "DIV",
            Squeeze = 43 "SQUEEZE",
            UnidirectionalSequenceLstm = 44 "UNIDIRECTIONAL_SEQUENCE_LSTM",
            StridedSlice = 45 "STRIDED_SLICE",
            BidirectionalSequenceRnn = 46 "BIDIRECTIONAL_SEQUENCE_RNN",
            Exp = 47 "EXP",
            TopkV2 = 48 "TOPK_V2",
            Split = 49 "SPLIT",
            LogSoftmax = 50 "LOG_SOFTMAX",
            Delegate = 51 "DELEGATE",
            BidirectionalSequenceLstm = 52 "BIDIRECTIONAL_SEQUENCE_LSTM",
            Cast = 53 "CAST",
            Prelu = 54 "PRELU",
            Maximum = 55 "MAXIMUM",
            ArgMax = 56 "ARG_MAX",
            Minimum = 57 "MINIMUM",
            Less = 58 "LESS",
            Neg = 59 "NEG",
            Padv2 = 60 "PADV2",
            Greater = 61 "GREATER",
            GreaterEqual = 62 "GREATER_EQUAL",
            LessEqual = 63 "LESS_EQUAL",
            Select = 64 "SELECT",
            Slice = 65 "SLICE",
            Sin = 66 "SIN",
            TransposeConv = 67 "TRANSPOSE_CONV",
            SparseToDense = 68 "SPARSE_TO_DENSE",
            Tile = 69 "TILE",
            ExpandDims = 70 "EXPAND_DIMS",
            Equal = 71 "EQUAL",
            NotEqual = 72 "NOT_EQUAL",
            Log = 73 "LOG",
            Sum = 74 "SUM",
            Sqrt = 75 "SQRT",
            Rsqrt = 76 "RSQRT",
            Shape = 77 "SHAPE",
            Pow = 78 "POW",
            ArgMin = 79 "ARG_MIN",
            FakeQuant = 80 "FAKE_QUANT",
            ReduceProd = 81 "REDUCE_PROD",
            ReduceMax = 82 "REDUCE_MAX",
            Pack = 83 "PACK",
            LogicalOr = 84 "LOGICAL_OR",
            OneHot = 85 "ONE_HOT",
            LogicalAnd = 86 "LOGICAL_AND",
            LogicalNot = 87 "LOGICAL_NOT",
            Unpack = 88 "UNPACK",
            ReduceMin = 89 "REDUCE_MIN",
            FloorDiv = 90 "FLOOR_DIV",
            ReduceAny = 91 "REDUCE_ANY",
            Square = 92 "SQUARE",
            ZerosLike = 93 "ZEROS_LIKE",
            Fill = 94 "FILL",
            FloorMod = 95 "FLOOR_MOD",
            Range = 96 "RANGE",
            ResizeNearestNeighbor = 97 "RESIZE_NEAREST_NEIGHBOR",
            LeakyRelu = 98 "LEAKY_RELU",
            SquaredDifference = 99 "SQUARED_DIFFERENCE",
            MirrorPad = 100 "MIRROR_PAD",
            Abs = 101 "ABS",
            SplitV = 102 "SPLIT_V",
            Unique = 103 "UNIQUE",
            Ceil = 104 "CEIL",
            ReverseV2 = 105 "REVERSE_V2",
            AddN = 106 "ADD_N",
            GatherNd = 107 "GATHER_ND",
            Cos = 108 "COS",
            Where = 109 "WHERE",
            Rank = 110 "RANK",
            Elu = 111 "ELU",
            ReverseSequence = 112 "REVERSE_SEQUENCE",
            MatrixDiag = 113 "MATRIX_DIAG",
            Quantize = 114 "QUANTIZE",
            MatrixSetDiag = 115 "MATRIX_SET_DIAG",
            Round = 116 "ROUND",
            HardSwish = 117 "HARD_SWISH",
            If = 118 "IF",
            While = 119 "WHILE",
            NonMaxSuppressionV4 = 120 "NON_MAX_SUPPRESSION_V4",
            NonMaxSuppressionV5 = 121 "NON_MAX_SUPPRESSION_V5",
            ScatterNd = 122 "SCATTER_ND",
            SelectV2 = 123 "SELECT_V2",
            Densify = 124 "DENSIFY",
            SegmentSum = 125 "SEGMENT_SUM",
            BatchMatmul = 126 "BATCH_MATMUL",
            PlaceholderForGreaterOpCodes = 127 "PLACEHOLDER_FOR_GREATER_OP_CODES",
            Cumsum = 128 "CUMSUM",
            CallOnce = 129 "CALL_ONCE",
            BroadcastTo = 130 "BROADCAST_TO",
            Rfft2d = 131 "RFFT2D",
            Conv3d = 132 "CONV_3D",
            Imag = 133 "IMAG",
            Real = 134 "REAL",
            ComplexAbs = 135 "COMPLEX_ABS",
            Hashtable = 136 "HASHTABLE",
            HashtableFind = 137 "HASHTABLE_FIND",
            HashtableImport = 138 "HASHTABLE_IMPORT",
            HashtableSize = 139 "HASHTABLE_SIZE",
            ReduceAll = 140 "REDUCE_ALL",
            Conv3dTranspose = 141 "CONV_3D_TRANSPOSE",
            VarHandle = 142 "VAR_HANDLE",
            ReadVariable = 143 "READ_VARIABLE",
            AssignVariable = 144 "ASSIGN_VARIABLE",
            BroadcastArgs = 145 "BROADCAST_ARGS",
            RandomStandardNormal = 146 "RANDOM_STANDARD_NORMAL",
            Bucketize = 147 "BUCKETIZE",
            RandomUniform = 148 "RANDOM_UNIFORM",
            Multinomial = 149 "MULTINOMIAL",
            Gelu = 150 "GELU",
            DynamicUpdateSlice = 151 "DYNAMIC_UPDATE_SLICE",
            Relu0To1 = 152 "RELU_0_TO_1",
            UnsortedSegmentProd = 153 "UNSORTED_SEGMENT_PROD",
            UnsortedSegmentMax = 154 "UNSORTED_SEGMENT_MAX",
            UnsortedSegmentSum = 155 "UNSORTED_SEGMENT_SUM",
            Atan2 = 156 "ATAN2",
            UnsortedSegmentMin = 157 "UNSORTED_SEGMENT_MIN",
            Sign = 158 "SIGN",
            Bitcast = 159 "BITCAST",
            BitwiseXor = 160 "BITWISE_XOR",
            RightShift = 161 "RIGHT_SHIFT",
            StablehloLogistic = 162 "STABLEHLO_LOGISTIC",
            StablehloAdd = 163 "STABLEHLO_ADD",
            StablehloDivide = 164 "STABLEHLO_DIVIDE",
            StablehloMultiply = 165 "STABLEHLO_MULTIPLY",
            StablehloMaximum = 166 "STABLEHLO_MAXIMUM",
            StablehloReshape = 167 "STABLEHLO_RESHAPE",
            StablehloClamp = 168 "STABLEHLO_CLAMP",
            StablehloConcatenate = 169 "STABLEHLO_CONCATENATE",
            StablehloBroadcastInDim = 170 "STABLEHLO_BROADCAST_IN_DIM",
            StablehloConvolution = 171 "STABLEHLO_CONVOLUTION",
            StablehloSlice = 172 "STABLEHLO_SLICE",
            StablehloCustomCall = 173 "STABLEHLO_CUSTOM_CALL",
            StablehloReduce = 174 "STABLEHLO_REDUCE",
            StablehloAbs = 175 "STABLEHLO_ABS",
            StablehloAnd = 176 "STABLEHLO_AND",
            StablehloCosine = 177 "STABLEHLO_COSINE",
            StablehloExponential = 178 "STABLEHLO_EXPONENTIAL",
            StablehloFloor = 179 "STABLEHLO_FLOOR",
            StablehloLog = 180 "STABLEHLO_LOG",
            StablehloMinimum = 181 "STABLEHLO_MINIMUM",
            StablehloNegate = 182 "STABLEHLO_NEGATE",
            StablehloOr = 183 "STABLEHLO_OR",
            StablehloPower = 184 "STABLEHLO_POWER",
            StablehloRemainder = 185 "STABLEHLO_REMAINDER",
            StablehloRsqrt = 186 "STABLEHLO_RSQRT",
            StablehloSelect = 187 "STABLEHLO_SELECT",
            StablehloSubtract = 188 "STABLEHLO_SUBTRACT",
            StablehloTanh = 189 "STABLEHLO_TANH",
            StablehloScatter = 190 "STABLEHLO_SCATTER",
            StablehloCompare = 191 "STABLEHLO_COMPARE",
            StablehloConvert = 192 "STABLEHLO_CONVERT",
            StablehloDynamicSlice = 193 "STABLEHLO_DYNAMIC_SLICE",
            StablehloDynamicUpdateSlice = 194 "STABLEHLO_DYNAMIC_UPDATE_SLICE",
            StablehloPad = 195 "STABLEHLO_PAD",
            StablehloIota = 196 "STABLEHLO_IOTA",
            StablehloDotGeneral = 197 "STABLEHLO_DOT_GENERAL",
            StablehloReduceWindow = 198 "STABLEHLO_REDUCE_WINDOW",
            StablehloSort = 199 "STABLEHLO_SORT",
            StablehloWhile = 200 "STABLEHLO_WHILE",
            StablehloGather = 201 "STABLEHLO_GATHER",
            StablehloTranspose = 202 "STABLEHLO_TRANSPOSE",
            Dilate = 203 "DILATE",
            StablehloRngBitGenerator = 204 "STABLEHLO_RNG_BIT_GENERATOR",
            ReduceWindow = 205 "REDUCE_WINDOW",
            StablehloComposite = 206 "STABLEHLO_COMPOSITE",
            StablehloShiftLeft = 207 "STABLEHLO_SHIFT_LEFT",
            StablehloCbrt = 208 "STABLEHLO_CBRT",
            StablehloCase = 209 "STABLEHLO_CASE",
        }
    }
}

/// The options of builtin operators.
pub mod options {
    use crate::*;

    plain! {
        /// Options of ADD.
        AddOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
            /// The power of two scales.
            1 power_of_two_scales: bool = true;
        }
    }
    plain! {
        /// Options of ARG_MAX.
        ArgMaxOptions {
            /// The index type.
            0 index_type: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of ARG_MIN.
        ArgMinOptions {
            /// The index type.
            0 index_type: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of BATCH_MATMUL.
        BatchMatmulOptions {
            /// The transpose left.
            0 transpose_left: bool = false;
            /// The transpose right.
            1 transpose_right: bool = false;
            /// The asymmetric inputs.
            2 asymmetric_inputs: bool = false;
        }
    }
    plain! {
        /// Options of CALL_ONCE.
        CallOnceOptions {
            /// The subgraph.
            0 subgraph: i32 = 0;
        }
    }
    plain! {
        /// Options of CAST.
        CastOptions {
            /// The from.
            0 from: TensorType = TensorType::Float32;
            /// The to.
            1 to: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of CONCATENATION.
        ConcatenationOptions {
            /// The axis.
            0 axis: i32 = 0;
            /// The activation.
            1 activation: Activation = Activation::None;
        }
    }
    plain! {
        /// Options of CONV_2D.
        Conv2dOptions {
            /// The padding.
            0 padding: Padding = Padding::Same;
            /// The stride x.
            1 stride_x: i32 = 0;
            /// The stride y.
            2 stride_y: i32 = 0;
            /// The activation.
            3 activation: Activation = Activation::None;
            /// The dilation x.
            4 dilation_x: i32 = 1;
            /// The dilation y.
            5 dilation_y: i32 = 1;
            /// The bias type.
            6 bias_type: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of CUMSUM.
        CumsumOptions {
            /// The exclusive.
            0 exclusive: bool = false;
            /// The reverse.
            1 reverse: bool = false;
        }
    }
    plain! {
        /// Options of DEPTH_TO_SPACE.
        DepthToSpaceOptions {
            /// The block.
            0 block: i32 = 0;
        }
    }
    plain! {
        /// Options of DEPTHWISE_CONV_2D.
        DepthwiseConv2dOptions {
            /// The padding.
            0 padding: Padding = Padding::Same;
            /// The stride x.
            1 stride_x: i32 = 0;
            /// The stride y.
            2 stride_y: i32 = 0;
            /// The multiplier.
            3 multiplier: i32 = 0;
            /// The activation.
            4 activation: Activation = Activation::None;
            /// The dilation x.
            5 dilation_x: i32 = 1;
            /// The dilation y.
            6 dilation_y: i32 = 1;
        }
    }
    plain! {
        /// Options of DIV.
        DivOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
        }
    }
    plain! {
        /// Options of FAKE_QUANT.
        FakeQuantOptions {
            /// The min.
            0 min: f32 = 0.0;
            /// The max.
            1 max: f32 = 0.0;
            /// The bits.
            2 bits: i32 = 0;
            /// The narrow range.
            3 narrow_range: bool = false;
        }
    }
    plain! {
        /// Options of FULLY_CONNECTED.
        FullyConnectedOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
            /// The weight order.
            1 weight_order: WeightOrder = WeightOrder::RowMajor;
            /// The keep dims.
            2 keep_dims: bool = false;
            /// The asymmetric inputs.
            3 asymmetric_inputs: bool = false;
            /// The bias type.
            4 bias_type: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of GATHER.
        GatherOptions {
            /// The axis.
            0 axis: i32 = 0;
            /// The batch dims.
            1 batch_dims: i32 = 0;
        }
    }
    plain! {
        /// Options of GELU.
        GeluOptions {
            /// The approximate.
            0 approximate: bool = false;
        }
    }
    plain! {
        /// Options of IF.
        IfOptions {
            /// The then subgraph.
            0 then_subgraph: i32 = 0;
            /// The else subgraph.
            1 else_subgraph: i32 = 0;
        }
    }
    plain! {
        /// Options of L2_NORMALIZATION.
        L2NormalizationOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
        }
    }
    plain! {
        /// Options of LEAKY_RELU.
        LeakyReluOptions {
            /// The alpha.
            0 alpha: f32 = 0.0;
        }
    }
    plain! {
        /// Options of LOCAL_RESPONSE_NORMALIZATION.
        LocalResponseNormalizationOptions {
            /// The radius.
            0 radius: i32 = 0;
            /// The bias.
            1 bias: f32 = 0.0;
            /// The alpha.
            2 alpha: f32 = 0.0;
            /// The beta.
            3 beta: f32 = 0.0;
        }
    }
    plain! {
        /// Options of MIRROR_PAD.
        MirrorPadOptions {
            /// The mode.
            0 mode: MirrorMode = MirrorMode::Reflect;
        }
    }
    plain! {
        /// Options of MUL.
        MulOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
        }
    }
    plain! {
        /// Options of ONE_HOT.
        OneHotOptions {
            /// The axis.
            0 axis: i32 = 0;
        }
    }
    plain! {
        /// Options of PACK.
        PackOptions {
            /// The count.
            0 count: i32 = 0;
            /// The axis.
            1 axis: i32 = 0;
        }
    }
    plain! {
        /// Options of the three pooling operators.
        Pool2dOptions {
            /// The padding.
            0 padding: Padding = Padding::Same;
            /// The stride x.
            1 stride_x: i32 = 0;
            /// The stride y.
            2 stride_y: i32 = 0;
            /// The width.
            3 width: i32 = 0;
            /// The height.
            4 height: i32 = 0;
            /// The activation.
            5 activation: Activation = Activation::None;
        }
    }
    plain! {
        /// Options of MEAN, SUM and the REDUCE operators.
        ReduceOptions {
            /// The keep dims.
            0 keep_dims: bool = false;
        }
    }
    plain! {
        /// Options of RESHAPE, whose second input takes precedence.
        ReshapeOptions {
            /// The shape.
            0 shape: List = Default::default();
        }
    }
    plain! {
        /// Options of RESIZE_BILINEAR.
        ResizeBilinearOptions {
            /// The align corners.
            2 align_corners: bool = false;
            /// The half pixel centers.
            3 half_pixel_centers: bool = false;
        }
    }
    plain! {
        /// Options of RESIZE_NEAREST_NEIGHBOR.
        ResizeNearestOptions {
            /// The align corners.
            0 align_corners: bool = false;
            /// The half pixel centers.
            1 half_pixel_centers: bool = false;
        }
    }
    plain! {
        /// Options of REVERSE_SEQUENCE.
        ReverseSequenceOptions {
            /// The sequence axis.
            0 sequence_axis: i32 = 0;
            /// The batch axis.
            1 batch_axis: i32 = 0;
        }
    }
    plain! {
        /// Options of UNIDIRECTIONAL_SEQUENCE_LSTM.
        SequenceLstmOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
            /// The cell clip.
            1 cell_clip: f32 = 0.0;
            /// The projection clip.
            2 projection_clip: f32 = 0.0;
            /// The time major.
            3 time_major: bool = false;
            /// The asymmetric inputs.
            4 asymmetric_inputs: bool = false;
            /// The diagonal recurrence.
            5 diagonal_recurrence: bool = false;
        }
    }
    plain! {
        /// Options of SHAPE.
        ShapeOptions {
            /// The index type.
            0 index_type: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of SOFTMAX.
        SoftmaxOptions {
            /// The beta.
            0 beta: f32 = 0.0;
        }
    }
    plain! {
        /// Options of SPACE_TO_DEPTH.
        SpaceToDepthOptions {
            /// The block.
            0 block: i32 = 0;
        }
    }
    plain! {
        /// Options of SPLIT.
        SplitOptions {
            /// The parts.
            0 parts: i32 = 0;
        }
    }
    plain! {
        /// Options of SPLIT_V.
        SplitVOptions {
            /// The parts.
            0 parts: i32 = 0;
        }
    }
    plain! {
        /// Options of SQUEEZE.
        SqueezeOptions {
            /// The axes.
            0 axes: List = Default::default();
        }
    }
    plain! {
        /// Options of STRIDED_SLICE.
        StridedSliceOptions {
            /// The begin mask.
            0 begin_mask: i32 = 0;
            /// The end mask.
            1 end_mask: i32 = 0;
            /// The ellipsis mask.
            2 ellipsis_mask: i32 = 0;
            /// The new axis mask.
            3 new_axis_mask: i32 = 0;
            /// The shrink axis mask.
            4 shrink_axis_mask: i32 = 0;
            /// The end is offset.
            5 end_is_offset: bool = false;
        }
    }
    plain! {
        /// Options of SUB.
        SubOptions {
            /// The activation.
            0 activation: Activation = Activation::None;
            /// The power of two scales.
            1 power_of_two_scales: bool = true;
        }
    }
    plain! {
        /// Options of SVDF.
        SvdfOptions {
            /// The rank.
            0 rank: i32 = 0;
            /// The activation.
            1 activation: Activation = Activation::None;
            /// The asymmetric inputs.
            2 asymmetric_inputs: bool = false;
        }
    }
    plain! {
        /// Options of TRANSPOSE_CONV.
        TransposeConvOptions {
            /// The padding.
            0 padding: Padding = Padding::Same;
            /// The stride x.
            1 stride_x: i32 = 0;
            /// The stride y.
            2 stride_y: i32 = 0;
            /// The activation.
            3 activation: Activation = Activation::None;
            /// The bias type.
            4 bias_type: TensorType = TensorType::Float32;
        }
    }
    plain! {
        /// Options of UNPACK.
        UnpackOptions {
            /// The count.
            0 count: i32 = 0;
            /// The axis.
            1 axis: i32 = 0;
        }
    }
    plain! {
        /// Options of WHILE.
        WhileOptions {
            /// The condition subgraph.
            0 condition_subgraph: i32 = 0;
            /// The body subgraph.
            1 body_subgraph: i32 = 0;
        }
    }
}

/// Tables read in place. A field that the file leaves out has its default.
pub mod view {
    use crate::{options::*, *};

    view! {
        /// A whole file.
        Model {
            /// Always 3.
            0 version: u32 = 0;
            /// The operator codes.
            1 operator_codes: Tables<'a, OperatorCode<'a>> = Default::default();
            /// The first one is the main graph.
            2 subgraphs: Tables<'a, Subgraph<'a>> = Default::default();
            /// The description.
            3 description: &'a str = Default::default();
            /// The first one is empty, and stands for "no data".
            4 buffers: Tables<'a, Buffer<'a>> = Default::default();
            /// The metadata.
            6 metadata: Tables<'a, Metadata<'a>> = Default::default();
            /// The signatures.
            7 signatures: Tables<'a, Signature<'a>> = Default::default();
        }
    }
    view! {
        /// A kind of operator that the file uses.
        OperatorCode {
            /// `code`, capped at 127. Old files have only this field, so readers take the larger of the two.
            0 narrow_code: i8 = 0;
            /// The custom name.
            1 custom_name: &'a str = Default::default();
            /// The oldest revision of the operator that has the features used.
            2 version: i32 = 1;
            /// The code.
            3 code: i32 = 0;
        }
    }
    view! {
        /// Tensors, and operators in the order that they run.
        Subgraph {
            /// The tensors.
            0 tensors: Tables<'a, Tensor<'a>> = Default::default();
            /// The inputs.
            1 inputs: &'a [I32] = Default::default();
            /// The outputs.
            2 outputs: &'a [I32] = Default::default();
            /// The operators.
            3 operators: Tables<'a, Operator<'a>> = Default::default();
            /// The name.
            4 name: &'a str = Default::default();
        }
    }
    view! {
        /// An activation, a constant or a piece of state.
        Tensor {
            /// The shape.
            0 shape: &'a [I32] = Default::default();
            /// The dtype.
            1 dtype: TensorType = TensorType::Float32;
            /// The tensor is a constant if this buffer has data.
            2 buffer: u32 = 0;
            /// The name.
            3 name: &'a str = Default::default();
            /// The quantization.
            4 quantization: Option<Quantization<'a>> = Default::default();
            /// The value persists from one invocation to the next.
            5 is_variable: bool = false;
            /// The sparsity.
            6 sparsity: Option<Unread<'a>> = Default::default();
            /// `shape` with -1 for each dimension that may be resized.
            7 shape_signature: &'a [I32] = Default::default();
            /// The has rank.
            8 has_rank: bool = false;
            /// Not zero if the data is in another file.
            10 external_buffer: u32 = 0;
        }
    }
    view! {
        /// How integers stand for real numbers: `real = scale * (integer - zero_point)`.
        Quantization {
            /// The min.
            0 min: &'a [F32] = Default::default();
            /// The max.
            1 max: &'a [F32] = Default::default();
            /// One for the tensor, or one for each index along `axis`.
            2 scales: &'a [F32] = Default::default();
            /// The zero points.
            3 zero_points: &'a [I64] = Default::default();
            /// Not zero if another scheme replaces `scales` and `zero_points`.
            4 scheme: u8 = 0;
            /// The axis.
            6 axis: i32 = 0;
        }
    }
    view! {
        /// One application of an operator.
        Operator {
            /// An index into the model's `operator_codes`.
            0 code_index: u32 = 0;
            /// Tensor indices, with -1 for an optional input that is left out.
            1 inputs: &'a [I32] = Default::default();
            /// The outputs.
            2 outputs: &'a [I32] = Default::default();
            /// The options.
            3 options: Union<'a>;
            /// The options of a custom operator, as a flexbuffer.
            5 custom_options: &'a [u8] = Default::default();
            /// Tensors that only carry the quantization of values inside the operator.
            8 intermediates: &'a [I32] = Default::default();
        }
    }
    view! {
        /// The bytes of a constant or of a metadata entry.
        Buffer {
            /// The data.
            0 data: &'a [u8] = Default::default();
            /// If above 1, the bytes lie at this position in the file instead of in `data`.
            1 offset: u64 = 0;
            /// The size.
            2 size: u64 = 0;
        }
    }
    view! {
        /// A named attachment.
        Metadata {
            /// The name.
            0 name: &'a str = Default::default();
            /// The buffer.
            1 buffer: u32 = 0;
        }
    }
    view! {
        /// An entry point with named inputs and outputs.
        Signature {
            /// The inputs.
            0 inputs: Tables<'a, NamedTensor<'a>> = Default::default();
            /// The outputs.
            1 outputs: Tables<'a, NamedTensor<'a>> = Default::default();
            /// The key.
            2 key: &'a str = Default::default();
            /// The subgraph.
            4 subgraph: u32 = 0;
        }
    }
    view! {
        /// An input or output of a signature.
        NamedTensor {
            /// The name.
            0 name: &'a str = Default::default();
            /// The tensor.
            1 tensor: u32 = 0;
        }
    }
    view! {
        /// Any table whose fields are of no use to us.
        Unread {
        }
    }
    union_tags! {
        1 Conv2dOptions;
        2 DepthwiseConv2dOptions;
        5 Pool2dOptions;
        6 SvdfOptions;
        8 FullyConnectedOptions;
        9 SoftmaxOptions;
        10 ConcatenationOptions;
        11 AddOptions;
        12 L2NormalizationOptions;
        13 LocalResponseNormalizationOptions;
        15 ResizeBilinearOptions;
        17 ReshapeOptions;
        19 SpaceToDepthOptions;
        21 MulOptions;
        23 GatherOptions;
        27 ReduceOptions;
        28 SubOptions;
        29 DivOptions;
        30 SqueezeOptions;
        32 StridedSliceOptions;
        35 SplitOptions;
        37 CastOptions;
        40 ArgMaxOptions;
        49 TransposeConvOptions;
        55 ShapeOptions;
        57 ArgMinOptions;
        58 FakeQuantOptions;
        59 PackOptions;
        61 OneHotOptions;
        64 UnpackOptions;
        71 SequenceLstmOptions;
        74 ResizeNearestOptions;
        75 LeakyReluOptions;
        77 MirrorPadOptions;
        79 SplitVOptions;
        87 ReverseSequenceOptions;
        92 IfOptions;
        93 WhileOptions;
        94 DepthToSpaceOptions;
        101 BatchMatmulOptions;
        102 CumsumOptions;
        103 CallOnceOptions;
        111 VarHandleOptions<'a>;
        116 GeluOptions;
    }
    view! {
        /// Options of VAR_HANDLE: handles with equal names refer to one variable.
        VarHandleOptions {
            /// The container.
            0 container: &'a str = Default::default();
            /// The name.
            1 name: &'a str = Default::default();
        }
    }
}

/// Tables to fill in and write.
#[cfg(feature = "write")]
pub mod owned {
    use crate::{options::*, *};

    table! {
        /// A whole file.
        Model {
            /// Always 3.
            0 version: u32 = 0;
            /// The operator codes.
            1 operator_codes: Vec<OperatorCode> = Default::default(), required: true;
            /// The first one is the main graph.
            2 subgraphs: Vec<Subgraph> = Default::default(), required: true;
            /// The description.
            3 description: String = Default::default();
            /// The first one is empty, and stands for "no data".
            4 buffers: Vec<Buffer> = Default::default(), required: true;
            /// The metadata.
            6 metadata: Vec<Metadata> = Default::default();
            /// The signatures.
            7 signatures: Vec<Signature> = Default::default();
        }
    }
    table! {
        /// A kind of operator that the file uses.
        OperatorCode {
            /// `code`, capped at 127. Old files have only this field, so readers take the larger of the two.
            0 narrow_code: i8 = 0;
            /// The custom name.
            1 custom_name: String = Default::default();
            /// The oldest revision of the operator that has the features used.
            2 version: i32 = 1;
            /// The code.
            3 code: i32 = 0;
        }
    }
    table! {
        /// Tensors, and operators in the order that they run.
        Subgraph {
            /// The tensors.
            0 tensors: Vec<Tensor> = Default::default(), required: true;
            /// The inputs.
            1 inputs: Vec<i32> = Default::default(), required: true;
            /// The outputs.
            2 outputs: Vec<i32> = Default::default(), required: true;
            /// The operators.
            3 operators: Vec<Operator> = Default::default(), required: true;
            /// The name.
            4 name: String = Default::default();
        }
    }
    table! {
        /// An activation, a constant or a piece of state.
        Tensor {
            /// The shape.
            0 shape: Vec<i32> = Default::default(), required: true;
            /// The dtype.
            1 dtype: TensorType = TensorType::Float32;
            /// The tensor is a constant if this buffer has data.
            2 buffer: u32 = 0;
            /// The name.
            3 name: String = Default::default();
            /// The quantization.
            4 quantization: Option<Quantization> = Default::default();
            /// The value persists from one invocation to the next.
            5 is_variable: bool = false;
            /// The sparsity.
            6 sparsity: Option<Unread> = Default::default();
            /// `shape` with -1 for each dimension that may be resized.
            7 shape_signature: Vec<i32> = Default::default();
            /// The has rank.
            8 has_rank: bool = false;
            /// Not zero if the data is in another file.
            10 external_buffer: u32 = 0;
        }
    }
    table! {
        /// How integers stand for real numbers: `real = scale * (integer - zero_point)`.
        Quantization {
            /// The min.
            0 min: Vec<f32> = Default::default();
            /// The max.
            1 max: Vec<f32> = Default::default();
            /// One for the tensor, or one for each index along `axis`.
            2 scales: Vec<f32> = Default::default();
            /// The zero points.
            3 zero_points: Vec<i64> = Default::default();
            /// Not zero if another scheme replaces `scales` and `zero_points`.
            4 scheme: u8 = 0;
            /// The axis.
            6 axis: i32 = 0;
        }
    }
    table! {
        /// One application of an operator.
        Operator {
            /// An index into the model's `operator_codes`.
            0 code_index: u32 = 0;
            /// Tensor indices, with -1 for an optional input that is left out.
            1 inputs: Vec<i32> = Default::default(), required: true;
            /// The outputs.
            2 outputs: Vec<i32> = Default::default(), required: true;
            /// The options.
            3 options: BuiltinOptions = Default::default();
            /// The options of a custom operator, as a flexbuffer.
            5 custom_options: bytes::Bytes = Default::default();
            /// Tensors that only carry the quantization of values inside the operator.
            8 intermediates: Vec<i32> = Default::default();
        }
    }
    table! {
        /// The bytes of a constant or of a metadata entry.
        Buffer {
            /// The data.
            0 data: bytes::Bytes = Default::default();
            /// If above 1, the bytes lie at this position in the file instead of in `data`.
            1 offset: u64 = 0;
            /// The size.
            2 size: u64 = 0;
        }
    }
    table! {
        /// A named attachment.
        Metadata {
            /// The name.
            0 name: String = Default::default();
            /// The buffer.
            1 buffer: u32 = 0;
        }
    }
    table! {
        /// An entry point with named inputs and outputs.
        Signature {
            /// The inputs.
            0 inputs: Vec<NamedTensor> = Default::default(), required: true;
            /// The outputs.
            1 outputs: Vec<NamedTensor> = Default::default(), required: true;
            /// The key.
            2 key: String = Default::default();
            /// The subgraph.
            4 subgraph: u32 = 0;
        }
    }
    table! {
        /// An input or output of a signature.
        NamedTensor {
            /// The name.
            0 name: String = Default::default();
            /// The tensor.
            1 tensor: u32 = 0;
        }
    }
    table! {
        /// Any table whose fields are of no use to us.
        Unread {
        }
    }
    owned_union! {
        /// The options of a builtin operator. A member's position is its tag.
        BuiltinOptions {
            1 Conv2dOptions;
            2 DepthwiseConv2dOptions;
            5 Pool2dOptions;
            6 SvdfOptions;
            8 FullyConnectedOptions;
            9 SoftmaxOptions;
            10 ConcatenationOptions;
            11 AddOptions;
            12 L2NormalizationOptions;
            13 LocalResponseNormalizationOptions;
            15 ResizeBilinearOptions;
            17 ReshapeOptions;
            19 SpaceToDepthOptions;
            21 MulOptions;
            23 GatherOptions;
            27 ReduceOptions;
            28 SubOptions;
            29 DivOptions;
            30 SqueezeOptions;
            32 StridedSliceOptions;
            35 SplitOptions;
            37 CastOptions;
            40 ArgMaxOptions;
            49 TransposeConvOptions;
            55 ShapeOptions;
            57 ArgMinOptions;
            58 FakeQuantOptions;
            59 PackOptions;
            61 OneHotOptions;
            64 UnpackOptions;
            71 SequenceLstmOptions;
            74 ResizeNearestOptions;
            75 LeakyReluOptions;
            77 MirrorPadOptions;
            79 SplitVOptions;
            87 ReverseSequenceOptions;
            92 IfOptions;
            93 WhileOptions;
            94 DepthToSpaceOptions;
            101 BatchMatmulOptions;
            102 CumsumOptions;
            103 CallOnceOptions;
            111 VarHandleOptions;
            116 GeluOptions;
        }
    }
    table! {
        /// Options of VAR_HANDLE: handles with equal names refer to one variable.
        VarHandleOptions {
            /// The container.
            0 container: String = Default::default();
            /// The name.
            1 name: String = Default::default();
        }
    }
}
