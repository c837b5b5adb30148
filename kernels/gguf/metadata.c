/* Looking keys up. */
#include "reader.h"

#include <inttypes.h>

static const struct {
    const char *one, *many;
} words[] = {
    [HD_GGUF_INTEGER] = {"an integer", "integers"},
    [HD_GGUF_REAL] = {"a real number", "real numbers"},
    [HD_GGUF_BOOL] = {"a boolean", "booleans"},
    [HD_GGUF_STRING] = {"a string", "strings"},
    [HD_GGUF_ARRAY] = {"an array", "arrays"},
};

size_t hd_gguf_key_count(const hd_gguf *file)
{
    return file ? file->keys.count : 0;
}

const char *hd_gguf_key(const hd_gguf *file, size_t index)
{
    return index < hd_gguf_key_count(file) ? file->keys.entries[index].name : NULL;
}

bool hd_gguf_find(const hd_gguf *file, const char *key, hd_gguf_value *value)
{
    const gguf_entry *entry = file ? gguf_table_find(&file->keys, key) : NULL;
    if (entry && value)
        *value = entry->value;
    return entry != NULL;
}

/* False, with the error set, unless the key holds that kind. */
static bool find_kind(const hd_gguf *file, const char *key, hd_gguf_kind kind, const void *place,
                      hd_gguf_value *found)
{
    if (!file || !key || !place)
        hd_set_error(HD_INVALID, "the file, the key or the place for its value is NULL");
    else if (!hd_gguf_find(file, key, found))
        hd_set_error(HD_INVALID, "the key '%s' is missing", key);
    else if (found->kind != kind && !(kind == HD_GGUF_REAL && found->kind == HD_GGUF_INTEGER))
        hd_set_error(HD_INVALID, "the key '%s' holds %s, not %s", key, words[found->kind].one,
                     words[kind].one);
    else
        return true;
    return false;
}

hd_status hd_gguf_get_integer(const hd_gguf *file, const char *key, int64_t least, int64_t most,
                              int64_t *value)
{
    hd_gguf_value found;
    if (!find_kind(file, key, HD_GGUF_INTEGER, value, &found))
        return HD_INVALID;
    int64_t integer = found.as.integer;
    if (found.is_large || integer < least || integer > most) {
        bool is_negative = integer < 0 && !found.is_large;
        return hd_set_error(HD_INVALID,
                            "the key '%s' is %s%" PRIu64 ", not from %" PRId64 " to %" PRId64, key,
                            is_negative ? "-" : "",
                            is_negative ? -(uint64_t)integer : (uint64_t)integer, least, most);
    }
    *value = integer;
    return HD_OK;
}

hd_status hd_gguf_get_real(const hd_gguf *file, const char *key, double *value)
{
    hd_gguf_value found;
    if (!find_kind(file, key, HD_GGUF_REAL, value, &found))
        return HD_INVALID;
    if (found.kind == HD_GGUF_REAL)
        *value = found.as.real;
    else
        *value = found.is_large ? (double)(uint64_t)found.as.integer : (double)found.as.integer;
    return HD_OK;
}

hd_status hd_gguf_get_bool(const hd_gguf *file, const char *key, bool *value)
{
    hd_gguf_value found;
    if (!find_kind(file, key, HD_GGUF_BOOL, value, &found))
        return HD_INVALID;
    *value = found.as.integer;
    return HD_OK;
}

hd_status hd_gguf_get_string(const hd_gguf *file, const char *key, hd_gguf_string *value)
{
    hd_gguf_value found;
    if (!find_kind(file, key, HD_GGUF_STRING, value, &found))
        return HD_INVALID;
    *value = found.as.string;
    return HD_OK;
}

hd_status hd_gguf_get_array(const hd_gguf *file, const char *key, hd_gguf_kind elements,
                            hd_gguf_array *value)
{
    if (elements < HD_GGUF_INTEGER || elements > HD_GGUF_ARRAY)
        return hd_set_error(HD_INVALID, "%d is not a kind of element", (int)elements);
    hd_gguf_value found;
    if (!find_kind(file, key, HD_GGUF_ARRAY, value, &found))
        return HD_INVALID;
    if (found.as.array.count && found.as.array.kind != elements)
        return hd_set_error(HD_INVALID, "the key '%s' holds an array of %s, not of %s", key,
                            words[found.as.array.kind].many, words[elements].many);
    *value = found.as.array;
    return HD_OK;
}
