/* A GGUF file that is written beside its path, and takes its place only when whole and on disk. */
#ifndef EXAMPLES_TRAIN_DRAFT_H
#define EXAMPLES_TRAIN_DRAFT_H

#include "../common/problem.h"

#include <heddle/gguf.h>

#include <glib.h>
#include <stdio.h>

/* After a failure, which has its message, its functions do nothing. All zero is a draft of nothing.
 */
typedef struct draft {
    const char *path;
    char *target; /* the path, with symbolic links followed */
    char *temporary;
    FILE *file;
    GChecksum *checksum; /* may be NULL */
    size_t size;
    outcome result;
} draft;

/* Whether a draft could be made and take that place. It leaves nothing behind. */
outcome draft_check_path(const char *path);
/* Whether they name one file, which need not exist. */
bool is_same_file(const char *path, const char *other);

/* `checksum`, unless NULL, is given all that is written. */
void draft_begin(draft *self, const char *path, GChecksum *checksum, const hd_gguf_new_key *keys,
                 size_t key_count, const hd_gguf_new_tensor *tensors, size_t tensor_count);
void draft_add(draft *self, const void *bytes, size_t size);
/* Fails on any that is not finite: such a file must not replace a sound one. */
void draft_add_floats(draft *self, const float *values, size_t count);
void draft_end_tensor(draft *self);
/* Puts it in place if `so_far` and all else is FINE, and otherwise removes it. */
outcome draft_finish(draft *self, outcome so_far);

/* The value lasts as long as the enclosing block. */
#define KEY_OF(key, coding, type, ...) \
    ((hd_gguf_new_key){key, coding, .values = &(type){__VA_ARGS__}})
#define COUNT_KEY(key, value) KEY_OF(key, HD_GGUF_AS_U32, uint32_t, (uint32_t)(value))
#define TEXT_KEY(key, value) KEY_OF(key, HD_GGUF_AS_STRING, hd_gguf_string, value, strlen(value))

#endif
