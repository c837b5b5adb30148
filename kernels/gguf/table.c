/* Named entries. A table grows as they are read, so a false count allocates nothing. */
#include "reader.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 65535

static void *run_out_of_memory(const gguf_table *self, gguf_cursor *in)
{
    in->status = hd_set_error(HD_NO_MEMORY, "out of memory for %zu %ss", self->count, self->noun);
    return NULL;
}

static char *read_name(const gguf_table *self, gguf_cursor *in)
{
    size_t byte = in->at;
    size_t size = gguf_take_count(in, 1, "bytes of a name");
    if (size == 0 || size > LONGEST_NAME)
        gguf_refuse(in, byte, "its name has %zu bytes, not 1 to %d", size, LONGEST_NAME);
    const unsigned char *bytes = gguf_take(in, size);
    if (!bytes)
        return NULL;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7f) {
            gguf_refuse(in, in->at - size + i, "its name has the control character 0x%02x",
                        bytes[i]);
            return NULL;
        }
    char *name = strndup((const char *)bytes, size);
    return name ? name : run_out_of_memory(self, in);
}

gguf_entry *gguf_table_add(gguf_table *self, gguf_cursor *in)
{
    if (in->status != HD_OK)
        return NULL;
    if (self->count == self->capacity) {
        size_t capacity = self->capacity ? 2 * self->capacity : 64;
        gguf_entry *grown = realloc(self->entries, capacity * sizeof *grown);
        if (!grown)
            return run_out_of_memory(self, in);
        self->entries = grown;
        self->capacity = capacity;
    }
    in->noun = self->noun;
    in->name = NULL;
    in->number = self->count + 1;
    size_t byte = in->at;
    char *name = read_name(self, in);
    if (!name)
        return NULL;
    in->name = name;
    self->entries[self->count] = (gguf_entry){.name = name, .byte = byte};
    return &self->entries[self->count++];
}

bool gguf_table_sort(const gguf_table *self, gguf_cursor *in,
                     int (*compare)(const void *, const void *), const gguf_entry ***sorted)
{
    if (in->status != HD_OK)
        return false;
    *sorted = calloc(self->count + 1, sizeof(gguf_entry *));
    if (!*sorted) {
        run_out_of_memory(self, in);
        return false;
    }
    for (size_t i = 0; i < self->count; i++)
        (*sorted)[i] = &self->entries[i];
    qsort(*sorted, self->count, sizeof(gguf_entry *), compare);
    return true;
}

static int compare_with_name(const void *name, const void *entry)
{
    return strcmp(name, (*(const gguf_entry *const *)entry)->name);
}

static int compare_names(const void *first, const void *second)
{
    return compare_with_name((*(const gguf_entry *const *)first)->name, second);
}

void gguf_table_finish(gguf_table *self, gguf_cursor *in)
{
    if (!gguf_table_sort(self, in, compare_names, &self->by_name))
        return;
    for (size_t i = 1; i < self->count; i++) {
        const gguf_entry *one = self->by_name[i - 1];
        const gguf_entry *other = self->by_name[i];
        if (strcmp(one->name, other->name) == 0) {
            in->name = one->name;
            gguf_refuse(in, other->byte, "the same name is also at byte %zu", one->byte);
        }
    }
}

const gguf_entry *gguf_table_find(const gguf_table *self, const char *name)
{
    const gguf_entry *const *found =
        name ? bsearch(name, self->by_name, self->count, sizeof(gguf_entry *), compare_with_name)
             : NULL;
    return found ? *found : NULL;
}

void gguf_table_free(gguf_table *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->entries[i].name);
    free(self->entries);
    free(self->by_name);
}
