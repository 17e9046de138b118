//! The table of layers.

mod attention;
mod convolution;
mod dense;
pub(super) mod elementwise;
pub(super) mod images;
mod merging;
pub(super) mod normalization;
pub(super) mod pooling;
mod recurrent;
mod reshaping;
mod wrappers;

use super::activations::activate;
use super::call::Call;
use super::table::Table;
use super::table::Translation::{Map, One, Several};
use crate::Result;
use crate::graph::{Function, Graph, Pooling, Reduction, ValueId};

pub const TABLE: Table = &[
    (
        "Core",
        &[
            ("InputLayer Identity Layer", One(|call| call.input())),
            ("Dense", Map(dense::dense)),
            ("EinsumDense", Map(dense::einsum_dense)),
            ("Embedding", One(dense::embedding)),
        ],
    ),
    (
        "Convolution",
        &[
            ("Conv1D Conv2D", Map(convolution::plain)),
            ("DepthwiseConv1D DepthwiseConv2D", Map(convolution::depthwise)),
            ("SeparableConv1D SeparableConv2D", Map(convolution::separable)),
            ("Conv1DTranspose Conv2DTranspose", Map(convolution::transposed)),
        ],
    ),
    (
        "Pooling",
        &[
            ("MaxPooling1D MaxPooling2D", Map(|call, x| pooling::windows(call, x, Pooling::Max))),
            ("AveragePooling1D AveragePooling2D", Map(|call, x| pooling::windows(call, x, Pooling::Average))),
            (
                "AdaptiveMaxPooling1D AdaptiveMaxPooling2D",
                Map(|call, x| pooling::adaptive(call, x, Pooling::Max)),
            ),
            (
                "AdaptiveAveragePooling1D AdaptiveAveragePooling2D",
                Map(|call, x| pooling::adaptive(call, x, Pooling::Average)),
            ),
            (
                "GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D",
                Map(|call, x| pooling::global(call, x, Reduction::Max)),
            ),
            (
                "GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D",
                Map(|call, x| pooling::global(call, x, Reduction::Mean)),
            ),
        ],
    ),
    (
        "Recurrent",
        &[
            ("LSTM GRU SimpleRNN RNN", Several(recurrent::layer)),
            ("LSTMCell GRUCell SimpleRNNCell StackedRNNCells", Several(recurrent::step)),
            ("Bidirectional", Several(wrappers::bidirectional)),
            ("TimeDistributed", Several(wrappers::time_distributed)),
        ],
    ),
    (
        "Attention",
        &[
            ("MultiHeadAttention", Several(attention::multi_head)),
            ("GroupQueryAttention GroupedQueryAttention", Several(attention::grouped_query)),
            ("Attention AdditiveAttention", Several(attention::single_head)),
        ],
    ),
    (
        "Normalization",
        &[
            ("BatchNormalization SyncBatchNormalization", Map(normalization::batch)),
            ("LayerNormalization", Map(normalization::layer)),
            ("RMSNormalization", Map(normalization::root_mean_square)),
            ("GroupNormalization", Map(normalization::group)),
            ("UnitNormalization", Map(normalization::unit)),
            ("SpectralNormalization", Several(wrappers::spectral_normalization)),
        ],
    ),
    (
        "Activation",
        &[
            ("Activation", One(|call| call.input().and_then(|x| activate(call, x)))),
            ("ReLU", Map(elementwise::relu)),
            (
                "LeakyReLU",
                Map(|call, x| call.graph.activate(x, Function::LeakyRelu(call.get("negative_slope alpha")?))),
            ),
            ("PReLU", Map(elementwise::prelu)),
            ("ThresholdedReLU", Map(elementwise::thresholded_relu)),
            ("ELU", Map(|call, x| call.graph.activate(x, Function::Elu(call.or("alpha", 1.0)?)))),
            ("Softmax", Map(attention::softmax)),
        ],
    ),
    (
        "Merging",
        &[
            ("Add", One(|call| merging::fold(call, Graph::plus))),
            ("Subtract", One(|call| merging::fold(call, Graph::minus))),
            ("Multiply", One(|call| merging::fold(call, Graph::times))),
            ("Maximum", One(|call| merging::fold(call, Graph::maximum))),
            ("Minimum", One(|call| merging::fold(call, Graph::minimum))),
            ("Average", One(merging::average)),
            ("Concatenate", One(|call| super::operations::concatenate(call, -1))),
            ("Dot", One(merging::dot)),
        ],
    ),
    (
        "Reshaping",
        &[
            ("Reshape", One(reshaping::reshape)),
            ("Flatten", One(reshaping::flatten)),
            ("Permute", One(reshaping::permute)),
            ("RepeatVector", One(reshaping::repeat_vector)),
            ("ZeroPadding1D ZeroPadding2D ZeroPadding3D", One(images::zero_padding)),
            ("Cropping1D Cropping2D Cropping3D", One(images::cropping)),
            ("UpSampling1D UpSampling2D UpSampling3D", Map(images::up_sampling)),
        ],
    ),
    (
        "Preprocessing",
        &[
            ("Rescaling", Map(elementwise::rescaling)),
            ("Normalization", Map(normalization::standardize)),
            ("Resizing", Map(images::resizing)),
            ("CenterCrop", Map(images::center_crop)),
            ("CategoryEncoding", One(dense::category_encoding)),
        ],
    ),
    (
        "Training only, removed",
        &[
            (
                "Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout GaussianDropout \
                 GaussianNoise ActivityRegularization",
                One(regularization),
            ),
            (
                "RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast \
                 RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight \
                 RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation RandomSaturation \
                 RandomSharpness RandomShear RandomTranslation RandomWidth RandomZoom RandAugment AugMix CutMix \
                 MixUp",
                Map(augmentation),
            ),
        ],
    ),
];

fn regularization(call: &mut Call) -> Result<ValueId> {
    call.ignore_all();
    if call.json("rate stddev").is_some_and(|amount| amount.as_f64() == Some(0.0)) {
        call.ignore("training");
    }
    call.input()
}

fn augmentation(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.ignore_all();
    Ok(input)
}
