/* Opening and closing. */
#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* `fallback` if the key is missing or wrong. */
static size_t read_setting(const hd_gguf *file, gguf_cursor *in, const char *key, int64_t least,
                           int64_t fallback)
{
    int64_t value = fallback;
    if (in->status == HD_OK && hd_gguf_find(file, key, NULL))
        in->status = hd_gguf_get_integer(file, key, least, INT32_MAX, &value);
    return (size_t)value;
}

static hd_status read_file(hd_gguf *file)
{
    gguf_cursor in = {.bytes = file->bytes, .size = file->size};
    size_t key_count, tensor_count;
    gguf_read_header(&in, &key_count, &tensor_count);
    gguf_table *keys = &file->keys;
    for (gguf_entry *entry; keys->count < key_count && (entry = gguf_table_add(keys, &in));)
        gguf_read_value(&in, &entry->value);
    gguf_table_finish(keys, &in);

    size_t parts = read_setting(file, &in, "split.count", 0, 1);
    if (parts > 1)
        return hd_set_error(HD_INVALID,
                            "this is one of the %zu files of a split model; join them with "
                            "'llama-gguf-split --merge'",
                            parts);
    size_t alignment = read_setting(file, &in, "general.alignment", 8, 32);
    if (alignment % 8)
        return hd_set_error(HD_INVALID, "the key 'general.alignment' is %zu, not a multiple of 8",
                            alignment);
    gguf_read_tensors(file, &in, tensor_count, alignment);
    return in.status;
}

hd_status hd_gguf_parse(const void *bytes, size_t size, hd_gguf **file)
{
    if (!file || (!bytes && size))
        return hd_set_error(HD_INVALID, "the %s NULL",
                            file ? "bytes are" : "place for the file is");
    if ((uintptr_t)bytes % 8)
        return hd_set_error(HD_INVALID, "the bytes of a GGUF file must be aligned to 8");
    hd_gguf *self = malloc(sizeof *self);
    if (!self)
        return hd_set_error(HD_NO_MEMORY, "out of memory for a GGUF file");
    *self = (hd_gguf){.bytes = bytes, .size = size, .keys.noun = "key", .tensors.noun = "tensor"};
    hd_status status = read_file(self);
    if (status == HD_OK)
        *file = self;
    else
        hd_gguf_close(self);
    return status;
}

static hd_status open_mapped(int descriptor, hd_gguf **file)
{
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return hd_set_error(HD_IO, "cannot examine the file: %s", strerror(errno));
    if (!S_ISREG(about.st_mode))
        return hd_set_error(HD_IO, "this is %s",
                            S_ISDIR(about.st_mode) ? "a directory, not a GGUF file"
                                                   : "a pipe or a device, which cannot be mapped");
    size_t size = (size_t)about.st_size;
    if (!size)
        return hd_gguf_parse(NULL, 0, file);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return hd_set_error(errno == ENOMEM ? HD_NO_MEMORY : HD_IO,
                            "cannot map the file's %zu bytes: %s", size, strerror(errno));
    hd_status status = hd_gguf_parse(bytes, size, file);
    if (status == HD_OK)
        (*file)->is_mapped = true;
    else
        munmap(bytes, size);
    return status;
}

hd_status hd_gguf_open(const char *path, hd_gguf **file)
{
    if (!path || !file)
        return hd_set_error(HD_INVALID, "the %s is NULL", path ? "place for the file" : "path");
    /* Opening a pipe would otherwise wait for its writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return hd_set_error(HD_IO, "cannot open the file: %s", strerror(errno));
    hd_status status = open_mapped(descriptor, file);
    close(descriptor);
    return status;
}

void hd_gguf_close(hd_gguf *file)
{
    if (!file)
        return;
    if (file->is_mapped)
        munmap((void *)file->bytes, file->size);
    gguf_table_free(&file->keys);
    gguf_table_free(&file->tensors);
    free(file);
}

const void *hd_gguf_bytes(const hd_gguf *file, size_t *size)
{
    if (size)
        *size = file ? file->size : 0;
    return file ? file->bytes : NULL;
}
