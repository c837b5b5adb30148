/* A file of learnt estimates, without its last line, the digest. */
#include "scheduling/estimates_file.h"
#include "target.h"

static void compare(GHashTable *saved, GHashTable *loaded)
{
    promise(g_hash_table_size(saved) == g_hash_table_size(loaded), "saving loses no estimate");
    GHashTableIter each;
    g_hash_table_iter_init(&each, saved);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const estimate *one = value, *other = g_hash_table_lookup(loaded, key);
        promise(one->time <= LONGEST_ESTIMATE, "an estimate is within the limit");
        promise(other && other->time == one->time && other->samples == one->samples,
                "saving changes no estimate");
    }
}

void fuzz_estimates(char *bytes, size_t size)
{
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, bytes, (gssize)size);
    g_string_append_printf(text, "%s\n", digest);
    const char *path = as_file(text->str, text->len);
    g_autoptr(GHashTable) table = estimates_load(path);
    if (*messages()) {
        promise(strstr(messages(), path) && g_hash_table_size(table) == 0,
                "a file that draws a warning is named, and gives nothing");
        return;
    }
    /* The name of a kernel may be any text. */
    estimate learnt = {.time = size, .samples = 1, .is_new = true};
    g_hash_table_insert(table, estimate_key("model", "kernel", bytes + size / 2, size),
                        g_memdup2(&learnt, sizeof learnt));
    estimates_save(path, table);
    g_autoptr(GHashTable) again = estimates_load(path);
    compare(table, again);
}
