#ifndef EXAMPLES_TRAIN_EXPORT_H
#define EXAMPLES_TRAIN_EXPORT_H

#include "trainer.h"

/* Saves this rank's weights as a Llama in GGUF, with a tokenizer that makes each byte a token. */
outcome export_model(const trainer *from, const char *path);

#endif
