/* Text for messages. glib's strings abort when memory is short, which is when messages are needed.
 */
#ifndef HEDDLE_RUNTIME_WORDS_H
#define HEDDLE_RUNTIME_WORDS_H

#include <heddle/heddle.h>
#include <stdarg.h>

/* Words are never NULL. Without memory they are lost: a constant that says so, which serves in a
 * message, but not as a result. Any that are not lost may also be released with free. */
char *words_format(const char *format, ...) HD_PRINTF(1, 2);
char *words_format_va(const char *format, va_list arguments) HD_PRINTF(1, 0);
/* NULL for NULL. */
char *words_copy(const char *original);
bool words_are_lost(const char *words);
void words_free(const char *words);

static inline void words_free_at(char **place)
{
    words_free(*place);
}
#define AUTO_WORDS __attribute__((cleanup(words_free_at)))

/* Hands words over to the program: HD_NO_MEMORY if they are lost. */
hd_status words_export(char *words, char **exported);

/* Words in the making. All zero is empty. Once memory has run short it takes no more. */
typedef struct prose {
    char *bytes;
    size_t length, capacity;
    bool is_short;
} prose;

void prose_add(prose *self, const char *format, ...) HD_PRINTF(2, 3);
void prose_add_bytes(prose *self, const char *bytes, size_t length);
/* At most `most` bytes of the text, as they would stand between quotes in C. */
void prose_add_escaped(prose *self, const char *text, size_t most);
/* Frees the words. If they were lost, so is the prose. */
void prose_add_words(prose *self, char *words);
/* Leaves it empty. */
char *prose_finish(prose *self);

#endif
