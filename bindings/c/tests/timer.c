/* For each model, prints the fewest nanoseconds to set the input, invoke, and copy the output. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "flatling.h"

enum { CALLS = 20 };

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int count, char **paths) {
    for (int index = 1; index < count; index++) {
        TfLiteModel *model = TfLiteModelCreateFromFile(paths[index]);
        TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, NULL);
        size_t in = TfLiteTensorByteSize(TfLiteInterpreterGetInputTensor(interpreter, 0));
        size_t out = TfLiteTensorByteSize(TfLiteInterpreterGetOutputTensor(interpreter, 0));
        char *bytes = calloc(in + out, 1);
        int failed = TfLiteInterpreterAllocateTensors(interpreter);
        double least = INFINITY;
        for (double end = nanoseconds() + 1e9, start; !failed && (start = nanoseconds()) < end;) {
            for (int call = 0; call < CALLS; call++) {
                failed |= TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), bytes, in);
                failed |= TfLiteInterpreterInvoke(interpreter);
                failed |= TfLiteTensorCopyToBuffer(TfLiteInterpreterGetOutputTensor(interpreter, 0), bytes + in, out);
            }
            least = fmin(least, (nanoseconds() - start) / CALLS);
        }
        if (failed) return 1;
        printf("%f\n", least);
        free(bytes);
        TfLiteInterpreterDelete(interpreter);
        TfLiteModelDelete(model);
    }
    return 0;
}
