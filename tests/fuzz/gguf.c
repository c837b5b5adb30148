/* A GGUF file, and the vocabulary in it. */
#include "exercise.h"
#include "target.h"

void fuzz_gguf(char *bytes, size_t size)
{
    const char *fault = exercise(bytes, size);
    promise(!fault, fault);
}
