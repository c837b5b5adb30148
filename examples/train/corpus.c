#include "corpus.h"

#include "../common/random.h"

#include <glib.h>

outcome corpus_read(corpus *self, const char *path)
{
    self->source = path ? text_source(path) : (place){.name = "the built-in text"};
    if (!path && !text_append(&self->bytes, built_in_text, strlen(built_in_text)))
        return job_failed("out of memory for the text");
    if (path && text_read(&self->bytes, path) != FINE)
        return BAD_INPUT;
    if (!self->bytes.size)
        return bad_input(self->source, "the text is empty");
    g_autofree char *digest = g_compute_checksum_for_data(
        G_CHECKSUM_SHA256, (const guchar *)self->bytes.data, self->bytes.size);
    g_strlcpy(self->digest, digest, sizeof self->digest);
    return FINE;
}

outcome corpus_check_length(const corpus *self, size_t context)
{
    if (self->bytes.size > context)
        return FINE;
    return bad_input(self->source,
                     "the text is too short: it has %zu of the %zu bytes that a sequence and its "
                     "next byte need; --context changes that",
                     self->bytes.size, context + 1);
}

share share_of(size_t batch, size_t rank, size_t ranks)
{
    size_t first = batch * rank / ranks;
    return (share){first, batch * (rank + 1) / ranks - first};
}

void corpus_draw(const corpus *self, const recipe *plan, size_t step, share part, int32_t *tokens,
                 int32_t *targets)
{
    uint64_t state = recipe_stream(plan, step);
    for (size_t i = 0; i < part.first + part.count; i++) {
        size_t start =
            (size_t)(random_fraction(&state) * (double)(self->bytes.size - plan->context));
        const unsigned char *bytes = (const unsigned char *)self->bytes.data + start;
        for (size_t at = 0; i >= part.first && at < plan->context; at++) {
            *tokens++ = bytes[at];
            *targets++ = bytes[at + 1];
        }
    }
}
