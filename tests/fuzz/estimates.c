/* A file of learnt estimates, without its last line, the digest. */
#include "scheduling/estimates_file.h"
#include "target.h"
#include "words.h"

#include <inttypes.h>

static void compare(const hashtable *saved, hashtable *loaded)
{
    promise(saved->count == loaded->count, "saving loses no estimate");
    for (const estimate *one = hashtable_after(saved, NULL); one;
         one = hashtable_after(saved, &one->by_key)) {
        const estimate *other = estimates_find_or_add(loaded, one->key);
        promise(one->time <= LONGEST_ESTIMATE, "an estimate is within the limit");
        promise(other && other->time == one->time && other->samples == one->samples,
                "saving changes no estimate");
    }
    promise(saved->count == loaded->count, "saving changes no key");
}

void fuzz_estimates(char *bytes, size_t size)
{
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    g_string_append_printf(text, "%016" PRIx64 "\n", hash_bytes(bytes, size));
    const char *path = as_file(text->str, text->len);
    hashtable table = {0}, again = {0};
    estimates_load(path, &table);
    if (*messages()) {
        promise(strstr(messages(), path) && table.count == 0,
                "a file that draws a warning is named, and gives nothing");
        return;
    }
    /* The name of a kernel may be any text. */
    AUTO_WORDS char *key = estimate_key("model", "kernel", bytes + size / 2, size);
    estimate *learnt = estimates_find_or_add(&table, key);
    learnt->time = size;
    learnt->samples = 1;
    learnt->is_new = true;
    estimates_save(path, &table);
    estimates_load(path, &again);
    compare(&table, &again);
    hashtable_free_all(&table, free);
    hashtable_free_all(&again, free);
}
