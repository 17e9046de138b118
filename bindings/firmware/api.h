#include <stddef.h>
#include <stdint.h>

/* An arena that is not aligned needs 7 more bytes. */
#define FLATLING_ALIGNED __attribute__((aligned(8)))

/* What the functions return. Errors are negative. */
#define FLATLING_OK 0
#define FLATLING_RUNNING 1            /* Call flatling_step again. */
#define FLATLING_ENDED_EARLY 2        /* A streaming operator waits for more input, so there are no outputs. */
#define FLATLING_FAILED (-1)          /* An input had a value that the model cannot take, such as a bad index. */
#define FLATLING_ARENA_TOO_SMALL (-2)
#define FLATLING_INPUT_NOT_SET (-3)   /* Call flatling_input for each input before each invocation. */
#define FLATLING_NO_SUCH_SIGNATURE (-4)
#define FLATLING_LOOP_LIMIT (-5)

/* A model that is built into the library. */
typedef struct flatling_model flatling_model;

/* A model that is ready to run. Every other function needs one for which an init function has succeeded. */
typedef struct flatling_interpreter {
    void *private_words[32];
} flatling_interpreter;

/* The interpreter has `arena` for as long as it is used. */
int flatling_init(flatling_interpreter *interpreter, const flatling_model *model, void *arena, size_t bytes);

/* Models that take turns can share `scratch`. A turn lasts from the first flatling_input until the outputs
 * have been read. */
int flatling_init_shared(flatling_interpreter *interpreter, const flatling_model *model, void *state,
                         size_t state_bytes, void *scratch, size_t scratch_bytes);

/* The memory to write an input to, or null if there is no such input. Writing to it ends the last outputs,
 * and an invocation overwrites it unless the library was built with --preserve-inputs. */
void *flatling_input(flatling_interpreter *interpreter, size_t position);

/* Runs the model, or finishes the invocation that flatling_step began. */
int flatling_invoke(flatling_interpreter *interpreter);

/* Does a bounded piece of an invocation, so that other work can be done in between. */
int flatling_step(flatling_interpreter *interpreter);

/* An output of the last invocation, or null if there is none. */
const void *flatling_output(const flatling_interpreter *interpreter, size_t position);

/* Puts the model's state back to how it was before the first invocation. */
int flatling_reset(flatling_interpreter *interpreter);

/* Makes the functions above refer to another of the model's signatures. All of them share its state. */
int flatling_select_signature(flatling_interpreter *interpreter, const char *key);
