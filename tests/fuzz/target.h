/* What the libFuzzer targets share. docs/limits.md says how to run them. */
#ifndef HEDDLE_TESTS_FUZZ_TARGET_H
#define HEDDLE_TESTS_FUZZ_TARGET_H

#include <glib.h>
#include <stdbool.h>

/* The bytes are a copy, with a NUL after them, which the target may change. */
typedef void fuzz_target(char *bytes, size_t size);
fuzz_target fuzz_checkpoint, fuzz_config, fuzz_dialect, fuzz_estimates, fuzz_gguf, fuzz_graph,
    fuzz_machine, fuzz_market, fuzz_tokenizer;

/* Ends the run, so that libFuzzer keeps the input. */
_Noreturn void promise_broken(const char *promise);

static inline void promise(bool is_kept, const char *words)
{
    if (!is_kept)
        promise_broken(words);
}

/* Writes the bytes to a file in the working folder, and returns its path. */
const char *as_file(const char *bytes, size_t size);

/* What this input has had printed to standard error so far. */
const char *messages(void);

/* Whether the message has "NAME:LINE: " and more after it, with a line that the text has. */
bool names_a_line(const char *message, const char *name, const char *text, size_t size);

#endif
