/* What the parts of the GGUF reader share, with each other and with the writer. */
#ifndef HEDDLE_KERNELS_GGUF_READER_H
#define HEDDLE_KERNELS_GGUF_READER_H

#include <heddle/gguf.h>

typedef struct gguf_entry {
    char *name;
    size_t byte; /* where the file has it */
    union {
        hd_gguf_value value;
        hd_gguf_tensor tensor;
    };
} gguf_entry;

typedef struct gguf_table {
    const char *noun; /* "key" or "tensor" */
    gguf_entry *entries;
    const gguf_entry **by_name;
    size_t count, capacity;
} gguf_table;

struct hd_gguf {
    const unsigned char *bytes;
    size_t size;
    bool is_mapped;
    gguf_table keys, tensors;
};

/* Reads a file that is not yet checked. The first failure stands, and later reads give zero. */
typedef struct gguf_cursor {
    const unsigned char *bytes;
    size_t size, at;
    hd_status status;
    const char *noun, *name; /* of the entry that it is in, if any */
    size_t number;           /* of that entry, from 1, until it has a name */
} gguf_cursor;

/* cursor.c */

void gguf_refuse(gguf_cursor *in, size_t byte, const char *format, ...) HD_PRINTF(3, 4);
/* NULL if the file ends sooner. */
const unsigned char *gguf_take(gguf_cursor *in, uint64_t size);
uint32_t gguf_take_u32(gguf_cursor *in);
uint64_t gguf_take_u64(gguf_cursor *in);
/* How many `things` follow, each of `least_size` bytes or more. */
size_t gguf_take_count(gguf_cursor *in, size_t least_size, const char *things);

/* table.c */

/* Reads the name of one more entry. NULL on failure. */
gguf_entry *gguf_table_add(gguf_table *self, gguf_cursor *in);
/* Makes it searchable, and refuses a name that occurs twice. */
void gguf_table_finish(gguf_table *self, gguf_cursor *in);
/* Whether the entries could be listed in this order. The caller frees the list. */
bool gguf_table_sort(const gguf_table *self, gguf_cursor *in,
                     int (*compare)(const void *, const void *), const gguf_entry ***sorted);
const gguf_entry *gguf_table_find(const gguf_table *self, const char *name);
void gguf_table_free(gguf_table *self);

/* The parts of a file, in their order: header.c, values.c and tensors.c. */

void gguf_read_header(gguf_cursor *in, size_t *key_count, size_t *tensor_count);
void gguf_read_value(gguf_cursor *in, hd_gguf_value *value);
void gguf_read_tensors(hd_gguf *file, gguf_cursor *in, size_t count, size_t alignment);

#define GGUF_ARRAY_CODING 9
#define GGUF_NO_TYPE UINT32_MAX

/* Of a value, without what a string or an array holds; 0 for an unknown coding. */
size_t gguf_coding_size(uint64_t coding);
/* A file's number for an hd_type, or GGUF_NO_TYPE. */
uint32_t gguf_type_number(uint32_t type);

#endif
