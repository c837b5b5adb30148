#ifndef EXAMPLES_TRAIN_EXPORT_H
#define EXAMPLES_TRAIN_EXPORT_H

#include "trainer.h"

/* False if the path holds anything but such a model: a checkpoint or a text, say. */
bool export_may_replace(const char *path);
/* Saves this rank's weights as a Llama in GGUF, with a tokenizer that makes each byte a token. */
outcome export_model(const trainer *from, const char *path);

#endif
