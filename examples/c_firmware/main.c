/* Classifies handwritten digits, with no heap for the model. */
#include <math.h>
#include <stdio.h>

#include "flatling_models.h"

uint32_t lap(void);

/* Each sample is 8 x 8 pixels from 0 to 16, then its label. */
extern const uint8_t samples[], samples_end[];
__asm__(".pushsection .rodata\nsamples: .incbin \"" SAMPLES "\"\nsamples_end:\n.popsection");

static uint8_t arena[DIGITS_ARENA_BYTES] FLATLING_ALIGNED;
static flatling_interpreter interpreter;

int main(void) {
    if (flatling_init(&interpreter, &digits_model, arena, sizeof arena) != FLATLING_OK) return 1;
    unsigned correct = 0, count = 0, ticks = 0;
    for (const uint8_t *sample = samples; sample < samples_end; sample += DIGITS_INPUT_0_ELEMENTS + 1, count++) {
        digits_input_0_t *pixels = flatling_input(&interpreter, 0);
        for (int i = 0; i < DIGITS_INPUT_0_ELEMENTS; i++) {
            pixels[i] = lroundf(sample[i] / DIGITS_INPUT_0_SCALE) + DIGITS_INPUT_0_ZERO_POINT;
        }
        lap();
        if (flatling_invoke(&interpreter) != FLATLING_OK) return 1;
        ticks = lap();

        const digits_output_0_t *scores = flatling_output(&interpreter, 0);
        int digit = 0, label = sample[DIGITS_INPUT_0_ELEMENTS];
        for (int i = 0; i < DIGITS_OUTPUT_0_ELEMENTS; i++) digit = scores[i] >= scores[digit] ? i : digit;
        correct += digit == label;
        printf("a %d read as %d, scores ", label, digit);
        for (int i = 0; i < DIGITS_OUTPUT_0_ELEMENTS; i++) printf("%02x", (uint8_t)scores[i]);
        printf("\n");
    }
    printf("correct %u\nsamples %u\narena %u\nticks %u\n", correct, count, (unsigned)sizeof arena, ticks);
    return 0;
}
