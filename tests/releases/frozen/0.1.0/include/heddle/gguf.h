/* Reads GGUF files, a model's metadata and tensors, in place; and lays out new ones.
 *
 * Opening checks the whole structure, so nothing that a file hands out lies outside it. All of that
 * is the file's, read-only, and valid until hd_gguf_close. Any thread may read a file. Errors are
 * as in heddle.h; a message names the key, tensor or byte, and leaves the path to the caller. */
#ifndef HEDDLE_GGUF_H
#define HEDDLE_GGUF_H

#include <heddle-plugin/elements.h>
#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hd_gguf hd_gguf;

/* Maps the file, which must not change while it is open. HD_IO if it cannot be read. HD_INVALID if
 * it is damaged, or has a tensor of a type that hd_type lacks. */
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_open(const char *path, hd_gguf **file);
/* The same for bytes in memory, aligned to 8. They stay the caller's, and must outlive the file. */
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_parse(const void *bytes, size_t size, hd_gguf **file);
/* Unwrap any buffer over its tensors first. NULL is ignored. */
HD_EXPORT void hd_gguf_close(hd_gguf *file);

/* Metadata */

typedef enum hd_gguf_kind {
    HD_GGUF_INTEGER = 1,
    HD_GGUF_REAL = 2,
    HD_GGUF_BOOL = 3,
    HD_GGUF_STRING = 4,
    HD_GGUF_ARRAY = 5
} hd_gguf_kind;

/* Any bytes, with no NUL at the end. */
typedef struct hd_gguf_string {
    const char *data;
    size_t size;
} hd_gguf_string;

/* The elements that are left of an array. A plain value: copy it to keep a place. */
typedef struct hd_gguf_array {
    uint32_t kind;   /* of the elements, an hd_gguf_kind */
    uint32_t coding; /* private, like `next` */
    size_t count;
    const void *next;
} hd_gguf_array;

/* It never changes, nor do its members; a later kind fits in `as`. */
typedef struct hd_gguf_value {
    uint32_t kind;     /* an hd_gguf_kind, which says what `as` holds */
    uint32_t is_large; /* the integer is above INT64_MAX: cast it to uint64_t */
    union {
        int64_t integer; /* 0 or 1 for HD_GGUF_BOOL */
        double real;
        hd_gguf_string string;
        hd_gguf_array array;
    } as;
} hd_gguf_value;

/* In the file's order. hd_gguf_key is NULL past the end. */
HD_EXPORT size_t hd_gguf_key_count(const hd_gguf *file);
HD_EXPORT const char *hd_gguf_key(const hd_gguf *file, size_t index);
/* Whether the key is there. `value` may be NULL. */
HD_EXPORT bool hd_gguf_find(const hd_gguf *file, const char *key, hd_gguf_value *value);

/* Each is HD_INVALID, and leaves `*value` alone, if the key is missing or holds something else. An
 * integer may have any width, and must lie from `least` to `most`. A real may be stored as an
 * integer. */
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_get_integer(const hd_gguf *file, const char *key,
                                                      int64_t least, int64_t most, int64_t *value);
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_get_real(const hd_gguf *file, const char *key,
                                                   double *value);
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_get_bool(const hd_gguf *file, const char *key,
                                                   bool *value);
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_get_string(const hd_gguf *file, const char *key,
                                                     hd_gguf_string *value);
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_get_array(const hd_gguf *file, const char *key,
                                                    hd_gguf_kind elements, hd_gguf_array *value);

/* Takes the first element off the array; false if there is none.
 *
 *     for (hd_gguf_value token; hd_gguf_next(&tokens, &token);)
 *         fwrite(token.as.string.data, 1, token.as.string.size, stdout);
 */
HD_EXPORT bool hd_gguf_next(hd_gguf_array *array, hd_gguf_value *element);

HD_EXPORT bool hd_gguf_string_is(hd_gguf_string string, const char *text);

/* Tensors */

#define HD_GGUF_MAX_RANK 4

/* Dense. It may grow at the end. */
typedef struct hd_gguf_tensor {
    const char *name;
    uint32_t type; /* an hd_type; from a later library, perhaps one that hd_type_describe lacks */
    uint32_t rank;
    size_t shape[HD_GGUF_MAX_RANK]; /* rows last, as in hd_tensor; the file has them first */
    const void *data;               /* aligned to 8 at least; usually to 32 */
    size_t size;                    /* in bytes */
    size_t offset;                  /* of `data`, from the start of the file */
} hd_gguf_tensor;

/* In the file's order. hd_gguf_tensor_at is NULL past the end. */
HD_EXPORT size_t hd_gguf_tensor_count(const hd_gguf *file);
HD_EXPORT const hd_gguf_tensor *hd_gguf_tensor_at(const hd_gguf *file, size_t index);
/* NULL, with the error set, if there is none of that name. */
HD_EXPORT const hd_gguf_tensor *hd_gguf_find_tensor(const hd_gguf *file, const char *name);

/* The whole file, to wrap as one buffer. */
HD_EXPORT const void *hd_gguf_bytes(const hd_gguf *file, size_t *size);

/* Writing */

/* How a value is stored. Other programs insist on the usual one for each key. */
typedef enum hd_gguf_coding {
    HD_GGUF_AS_U8 = 0,
    HD_GGUF_AS_I8 = 1,
    HD_GGUF_AS_U16 = 2,
    HD_GGUF_AS_I16 = 3,
    HD_GGUF_AS_U32 = 4,
    HD_GGUF_AS_I32 = 5,
    HD_GGUF_AS_F32 = 6,
    HD_GGUF_AS_BOOL = 7,   /* one byte */
    HD_GGUF_AS_STRING = 8, /* an hd_gguf_string */
    HD_GGUF_AS_U64 = 10,
    HD_GGUF_AS_I64 = 11,
    HD_GGUF_AS_F64 = 12
} hd_gguf_coding;

/* A key and its value. It never changes. */
typedef struct hd_gguf_new_key {
    const char *key;
    uint64_t coding;    /* an hd_gguf_coding */
    const void *values; /* one, or `count` for an array */
    uint64_t is_array;
    size_t count;
} hd_gguf_new_key;

/* It never changes. */
typedef struct hd_gguf_new_tensor {
    const char *name;
    uint32_t type; /* an hd_type */
    uint32_t rank;
    size_t shape[HD_GGUF_MAX_RANK]; /* rows last */
} hd_gguf_new_tensor;

#define HD_GGUF_ALIGNMENT 32

/* Makes all that comes before the data in a file of version 3. To complete the file, append each
 * tensor's bytes in this order, with zeros after each up to a multiple of HD_GGUF_ALIGNMENT.
 * HD_INVALID for what hd_gguf_open would refuse, and for the key "general.alignment". Release
 * `*header` with free. */
HD_EXPORT HD_MUST_CHECK hd_status hd_gguf_make_header(const hd_gguf_new_key *keys, size_t key_count,
                                                      const hd_gguf_new_tensor *tensors,
                                                      size_t tensor_count, void **header,
                                                      size_t *size);

#ifdef __cplusplus
}
#endif
#endif
