/* All that a run needs to go on, in one GGUF file. docs/training.md gives the format. */
#ifndef EXAMPLES_TRAIN_CHECKPOINT_H
#define EXAMPLES_TRAIN_CHECKPOINT_H

#include "trainer.h"

/* The loss of each step so far. */
typedef struct history {
    float *losses;
    size_t steps;
} history;

/* On the leader. It leaves `*file` NULL if there is none yet. Otherwise it checks that the file is
 * sound and of this run, takes from it what `plan` was not given, and says how far it got. */
outcome checkpoint_open(const char *path, const corpus *data, size_t ranks, recipe *plan,
                        hd_gguf **file, size_t *steps);

/* Every rank calls these, but only the leader needs the file or the path. */
outcome checkpoint_restore(const hd_gguf *file, trainer *to, history *past);
outcome checkpoint_save(const char *path, trainer *from, const corpus *data, const history *past);

#endif
