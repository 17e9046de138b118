/* Uses the library as programs written for libtensorflowlite_c do. Run it in the repository's top folder. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flatling.h"

#define DIGITS "no_std_example/model/digits.tflite"
#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)))
#define OK(status) CHECK((status) == kTfLiteOk)

static char message[512];

static void remember(void *user_data, const char *format, va_list arguments) {
    vsnprintf(user_data, sizeof message, format, arguments);
}

static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    char *bytes = malloc(1 << 16);
    CHECK(file && bytes);
    *size = fread(bytes, 1, 1 << 16, file);
    fclose(file);
    return bytes;
}

/* Deletes the model and the options at once, as tflite_flutter does. */
static TfLiteInterpreter *open_with(TfLiteModel *model, TfLiteInterpreterOptions *options) {
    TfLiteInterpreterOptionsSetErrorReporter(options, remember, message);
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
    TfLiteModelDelete(model);
    TfLiteInterpreterOptionsDelete(options);
    CHECK(interpreter);
    return interpreter;
}

static TfLiteInterpreter *open_file(const char *path) {
    return open_with(TfLiteModelCreateFromFile(path), TfLiteInterpreterOptionsCreate());
}

/* Takes each data pointer once, and checks that an invocation leaves the input alone. */
static void classify_digits(TfLiteInterpreter *interpreter) {
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    TfLiteQuantizationParams quantization = TfLiteTensorQuantizationParams(input);
    int8_t *pixels = TfLiteTensorData(input), before[64];
    const int8_t *scores = TfLiteTensorData(TfLiteInterpreterGetOutputTensor(interpreter, 0));
    size_t size, correct = 0;
    char *samples = read_file("no_std_example/model/samples.bin", &size);
    for (const char *sample = samples; sample < samples + size; sample += 65) {
        for (int i = 0; i < 64; i++) pixels[i] = (int)(sample[i] / quantization.scale + 0.5f) + quantization.zero_point;
        memcpy(before, pixels, 64);
        OK(TfLiteInterpreterAllocateTensors(interpreter));
        OK(TfLiteInterpreterInvoke(interpreter));
        CHECK(memcmp(before, pixels, 64) == 0);
        int best = 0;
        for (int digit = 0; digit < 10; digit++) best = scores[digit] > scores[best] ? digit : best;
        correct += best == sample[64];
    }
    CHECK(size == 6500 && correct >= 95);
    free(samples);
    TfLiteInterpreterDelete(interpreter);
}

static void models_come_from_files_and_from_memory(void) {
    size_t size;
    char *bytes = read_file(DIGITS, &size);
    classify_digits(open_file(DIGITS));
    classify_digits(open_with(TfLiteModelCreate(bytes, size), TfLiteInterpreterOptionsCreate()));
    memmove(bytes + 1, bytes, size);
    classify_digits(open_with(TfLiteModelCreate(bytes + 1, size), TfLiteInterpreterOptionsCreate()));

    CHECK(!TfLiteModelCreateWithErrorReporter(bytes + 1, size / 2, remember, message) && strstr(message, "truncated"));
    CHECK(!TfLiteModelCreateFromFileWithErrorReporter("100%s%n", remember, message) && strstr(message, "100%s%n"));
    free(bytes);
}

static void tensors_describe_themselves(void) {
    /* The first fields of Google's struct, which programs read directly. */
    struct { TfLiteType type; void *data; int *dims; TfLiteQuantizationParams params; int allocation; size_t bytes; } fields;
    TfLiteInterpreter *interpreter = open_file(DIGITS);
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    CHECK(TfLiteInterpreterGetInputTensorCount(interpreter) == 1 && TfLiteInterpreterGetOutputTensorCount(interpreter) == 1);
    CHECK(TfLiteTensorType(output) == kTfLiteInt8 && strcmp(TfLiteTensorName(output), "scores") == 0);
    CHECK(TfLiteTensorNumDims(output) == 2 && TfLiteTensorDim(output, 1) == 10 && TfLiteTensorByteSize(output) == 10);
    CHECK(output == TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterOutputTensorIndices(interpreter)[0]));
    memcpy(&fields, output, sizeof fields);
    CHECK(fields.type == kTfLiteInt8 && fields.data == TfLiteTensorData(output) && fields.bytes == 10);
    CHECK(fields.dims[0] == 2 && fields.dims[2] == 10 && fields.params.scale == 1 / 256.0f && fields.params.zero_point == -128);
    TfLiteInterpreterDelete(interpreter);
}

static void misuse_gives_errors(void) {
    TfLiteInterpreter *interpreter = open_file(DIGITS);
    char bytes[65] = {0};
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && strstr(message, "allocate"));
    CHECK(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), bytes, 65) == kTfLiteError);
    CHECK(TfLiteTensorCopyToBuffer(TfLiteInterpreterGetOutputTensor(interpreter, 0), bytes, 9) == kTfLiteError);
    CHECK(!TfLiteInterpreterGetInputTensor(interpreter, 1) && !TfLiteInterpreterGetOutputTensor(interpreter, -1));
    CHECK(!TfLiteInterpreterGetTensor(interpreter, 1000) && !TfLiteInterpreterGetSignatureRunner(interpreter, "other"));
    CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){-1}, 1) == kTfLiteError);
    OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){3}, 1));
    CHECK(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteError && strstr(message, "CONV_2D"));
    CHECK(TfLiteInterpreterCancel(interpreter) == kTfLiteError && TfLiteInterpreterInvoke(NULL) == kTfLiteError);
    TfLiteInterpreterDelete(interpreter);
    TfLiteInterpreterDelete(NULL);
}

static void inputs_can_be_resized(void) {
    TfLiteInterpreter *interpreter = open_file("bindings/fixtures/pools.tflite");
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    float images[] = {1, 2, 3, 4, 5, 6, 9, 8, 7, 6, 5, 4}, maxima[4];
    OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){2, 2, 3, 1}, 4));
    CHECK(TfLiteTensorDim(input, 2) == 3 && TfLiteTensorType(input) == kTfLiteFloat32);
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    OK(TfLiteTensorCopyFromBuffer(input, images, sizeof images));
    OK(TfLiteInterpreterInvoke(interpreter));
    OK(TfLiteTensorCopyToBuffer(output, maxima, sizeof maxima));
    CHECK(TfLiteTensorDim(output, 0) == 2 && memcmp(maxima, (float[]){5, 6, 9, 7}, sizeof maxima) == 0);
    TfLiteInterpreterDelete(interpreter);
}

static float add(TfLiteSignatureRunner *runner, float amount) {
    OK(TfLiteSignatureRunnerAllocateTensors(runner));
    OK(TfLiteTensorCopyFromBuffer(TfLiteSignatureRunnerGetInputTensor(runner, "amount"), &amount, sizeof amount));
    OK(TfLiteSignatureRunnerInvoke(runner));
    return *(float *)TfLiteTensorData(TfLiteSignatureRunnerGetOutputTensor(runner, "total"));
}

static void signatures_share_their_state(void) {
    TfLiteInterpreter *interpreter = open_file("bindings/fixtures/ledger.tflite");
    CHECK(TfLiteInterpreterGetSignatureCount(interpreter) == 2 && !TfLiteInterpreterGetSignatureKey(interpreter, 2));
    TfLiteSignatureRunner *adder = TfLiteInterpreterGetSignatureRunner(interpreter, "add");
    TfLiteSignatureRunner *scaler = TfLiteInterpreterGetSignatureRunner(interpreter, TfLiteInterpreterGetSignatureKey(interpreter, 1));
    CHECK(TfLiteSignatureRunnerGetInputCount(scaler) == 2 && strcmp(TfLiteSignatureRunnerGetInputName(scaler, 0), "offset") == 0);
    CHECK(TfLiteSignatureRunnerGetOutputCount(scaler) == 2 && strcmp(TfLiteSignatureRunnerGetOutputName(scaler, 1), "scaled") == 0);
    CHECK(add(adder, 2) == 12);

    CHECK(TfLiteSignatureRunnerResizeInputTensor(scaler, "offset", (int[]){2}, 1) == kTfLiteError);
    OK(TfLiteSignatureRunnerResizeInputTensor(scaler, "values", (int[]){2}, 1));
    OK(TfLiteSignatureRunnerAllocateTensors(scaler));
    OK(TfLiteTensorCopyFromBuffer(TfLiteSignatureRunnerGetInputTensor(scaler, "values"), (float[]){1, 2}, 8));
    OK(TfLiteSignatureRunnerInvoke(scaler));
    CHECK(((float *)TfLiteTensorData(TfLiteSignatureRunnerGetOutputTensor(scaler, "scaled")))[1] == 24);
    CHECK(*(int32_t *)TfLiteTensorData(TfLiteSignatureRunnerGetOutputTensor(scaler, "count")) == 2);

    CHECK(add(adder, 1) == 13);
    OK(TfLiteInterpreterResetVariableTensors(interpreter));
    CHECK(add(adder, 1) == 11);
    TfLiteSignatureRunnerDelete(adder);
    TfLiteInterpreterDelete(interpreter);
    TfLiteSignatureRunnerDelete(scaler);
}

static void xnnpack_is_accepted_and_other_delegates_are_declined(void) {
    TfLiteDelegate *TfLiteGpuDelegateV2Create(const void *options);
    TfLiteXNNPackDelegateOptions wishes = TfLiteXNNPackDelegateOptionsDefault();
    wishes.num_threads = 2;
    TfLiteDelegate *xnnpack = TfLiteXNNPackDelegateCreate(&wishes);
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsAddDelegate(options, xnnpack);
    TfLiteInterpreterOptions *with_gpu = TfLiteInterpreterOptionsCopy(options);
    TfLiteInterpreterOptionsAddDelegate(with_gpu, TfLiteGpuDelegateV2Create(NULL));

    message[0] = 0;
    classify_digits(open_with(TfLiteModelCreateFromFile(DIGITS), options));
    CHECK(message[0] == 0);
    TfLiteInterpreter *interpreter = open_with(TfLiteModelCreateFromFile(DIGITS), with_gpu);
    CHECK(strstr(message, "runs on the CPU"));
    void *foreign[8] = {0};
    CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, (TfLiteDelegate *)foreign) == kTfLiteDelegateError);
    OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, xnnpack));
    classify_digits(interpreter);
    TfLiteXNNPackDelegateDelete(xnnpack);
}

static atomic_bool was_cancelled;

static void *keep_cancelling(void *interpreter) {
    while (!was_cancelled) OK(TfLiteInterpreterCancel(interpreter));
    return NULL;
}

static void another_thread_can_cancel(void) {
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    OK(TfLiteInterpreterOptionsEnableCancellation(options, true));
    TfLiteInterpreter *interpreter = open_with(TfLiteModelCreateFromFile(DIGITS), options);
    pthread_t thread;
    TfLiteStatus status;
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    CHECK(pthread_create(&thread, NULL, keep_cancelling, interpreter) == 0);
    do status = TfLiteInterpreterInvoke(interpreter);
    while (status == kTfLiteOk);
    CHECK(status == kTfLiteCancelled);
    was_cancelled = true;
    pthread_join(thread, NULL);
    classify_digits(interpreter);
}

int main(void) {
    models_come_from_files_and_from_memory();
    tensors_describe_themselves();
    misuse_gives_errors();
    inputs_can_be_resized();
    signatures_share_their_state();
    xnnpack_is_accepted_and_other_delegates_are_declined();
    another_thread_can_cancel();
    printf("C API %s: ok\n", TfLiteVersion());
    return 0;
}
