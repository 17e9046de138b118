/* flatling's implementation of the TensorFlow Lite C API.
 *
 * Names, numbers and layouts are those of libtensorflowlite_c, so a program may include either library's
 * headers. A null handle or an index out of range gives an error, null or -1. Messages go to the error
 * reporter, or else to stderr (the log on Android). */
#ifndef FLATLING_H
#define FLATLING_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TfLiteStatus {
    kTfLiteOk = 0,
    kTfLiteError = 1,
    kTfLiteDelegateError = 2, /* The delegate was declined, and the interpreter works without it. */
    kTfLiteUnresolvedOps = 7, /* The model has an operator that the library lacks. */
    kTfLiteCancelled = 8
} TfLiteStatus;

typedef enum TfLiteType {
    kTfLiteNoType, kTfLiteFloat32, kTfLiteInt32, kTfLiteUInt8, kTfLiteInt64, kTfLiteString, kTfLiteBool,
    kTfLiteInt16, kTfLiteComplex64, kTfLiteInt8, kTfLiteFloat16, kTfLiteFloat64, kTfLiteComplex128,
    kTfLiteUInt64, kTfLiteResource, kTfLiteVariant, kTfLiteUInt32, kTfLiteUInt16, kTfLiteInt4, kTfLiteBFloat16
} TfLiteType;

/* real = scale * (integer - zero_point). Both are 0 unless the tensor has exactly one scale. */
typedef struct TfLiteQuantizationParams {
    float scale;
    int32_t zero_point;
} TfLiteQuantizationParams;

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;
typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteDelegate TfLiteDelegate;

/* Gets each message in the form that vprintf takes. */
typedef void (*FlatlingErrorReporter)(void *user_data, const char *format, va_list arguments);

/* The version of the API, then "+flatling." and the version of this library. */
const char *TfLiteVersion(void);
const char *TfLiteExtensionApisVersion(void);
int TfLiteSchemaVersion(void);

/* ---- Models ----
 * The bytes or the file are used in place. They must stay unchanged until the model and all of its
 * interpreters are deleted, which can happen in any order. What is not a model gives null. */

TfLiteModel *TfLiteModelCreate(const void *data, size_t size);
TfLiteModel *TfLiteModelCreateFromFile(const char *path);
TfLiteModel *TfLiteModelCreateWithErrorReporter(
    const void *data, size_t size, FlatlingErrorReporter reporter, void *user_data);
TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(
    const char *path, FlatlingErrorReporter reporter, void *user_data);
void TfLiteModelDelete(TfLiteModel *model);

/* ---- Options ----
 * An interpreter copies what it needs, so options and delegates can be deleted once it exists. */

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void);
TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *options);
void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options);
/* The most threads for one invocation. Less than 1 means 1. */
void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t threads);
void TfLiteInterpreterOptionsSetErrorReporter(
    TfLiteInterpreterOptions *options, FlatlingErrorReporter reporter, void *user_data);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options, bool enable);

/* ---- Interpreters ---- */

/* `options` may be null. */
TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model, const TfLiteInterpreterOptions *options);
void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter);

/* Plans for the inputs' present shapes, unless that is done. Call it before invoking, and after resizing. */
TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter);
TfLiteStatus TfLiteInterpreterResizeInputTensor(
    TfLiteInterpreter *interpreter, int32_t position, const int *dims, int32_t rank);
/* Allocates nothing, and leaves the inputs as they are. */
TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter);
/* From any thread, stops the invocation that is running. Fails unless the options enabled that. */
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter);
/* Puts all state back to how it was before the first invocation. */
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter);

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter);
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter);
TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter, int32_t position);
const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter, int32_t position);

/* Any tensor of the main graph, by its index in the file. Only inputs, outputs and constants have data. */
TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index);
const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter);
const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter);
int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position);
int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position);

/* ---- Tensors ----
 * A tensor lasts as long as its interpreter. Its data moves only when its size changes. */

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor);
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor);
int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis);
size_t TfLiteTensorByteSize(const TfLiteTensor *tensor);
void *TfLiteTensorData(const TfLiteTensor *tensor);
const char *TfLiteTensorName(const TfLiteTensor *tensor);
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor);
/* These fail unless `size` is the tensor's. */
TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *from, size_t size);
TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *to, size_t size);

/* ---- Signatures ----
 * All share the interpreter's state. Inputs and outputs are listed in the order of their names. */

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter);
const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter, int32_t index);
/* A null `key` means the main graph. The runner works only while the interpreter exists. */
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter, const char *key);
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner);

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner);
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner);
const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t index);
const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t index);
TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name);
const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner, const char *name);
/* Changes only dimensions that the file marks as unknown. */
TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(
    TfLiteSignatureRunner *runner, const char *name, const int *dims, int32_t rank);
TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner);

/* ---- Delegates ----
 * No program needs these: the fast kernels are always on. An XNNPACK delegate gives only its number of
 * threads. Any other is declined with a message, and the model runs on the CPU. The library also exports
 * the functions that make GPU, NNAPI, Metal and Core ML delegates, which return null. */

typedef struct TfLiteXNNPackDelegateOptions {
    int32_t num_threads;
    uint32_t runtime_flags, flags;
    void *weights_cache;
    bool handle_variable_ops;
    const char *weight_cache_file_path;
    int weight_cache_file_descriptor;
    void *weight_cache_provider;
} TfLiteXNNPackDelegateOptions;

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);
/* `options` may be null. */
TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options);
void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate);

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options, TfLiteDelegate *delegate);
void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable);
void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions *options, bool enable);
TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter, TfLiteDelegate *delegate);

#ifdef __cplusplus
}
#endif

#endif
