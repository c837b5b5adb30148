/* A file's first bytes, and what it is if it is not GGUF. */
#include "reader.h"

#include <string.h>

/* Far more than any model has; it bounds the memory that a file's tables take. */
#define MOST_ENTRIES 262144
#define LEAST_KEY_SIZE 14
#define LEAST_TENSOR_SIZE 25

static bool has_at(const gguf_cursor *in, size_t byte, const char *text)
{
    return in->size >= byte + strlen(text) && memcmp(in->bytes + byte, text, strlen(text)) == 0;
}

/* What people download by mistake. NULL for anything else. */
static const char *look_alike(const gguf_cursor *in)
{
    static const char old[] = "a GGML file, which came before GGUF; convert the model again";
    static const struct {
        const char *mark, *what;
    } known[] = {
        {"version https://git-lfs", "a Git LFS pointer; fetch the model with 'git lfs pull'"},
        {"PK\3\4", "a zip archive or a PyTorch checkpoint; unpack or convert it"},
        {"\x1f\x8b", "compressed with gzip; unpack it"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"},
        {"<!", "a web page; download the raw file"},
        {"<html", "a web page; download the raw file"},
        {"lmgg", old},
        {"fmgg", old},
        {"tjgg", old},
    };
    /* Its length comes first, and could spell any other mark. */
    if (has_at(in, 8, "{\"") && in->bytes[7] == 0)
        return "a safetensors file; convert the model to GGUF";
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++)
        if (has_at(in, 0, known[i].mark))
            return known[i].what;
    return NULL;
}

static hd_status check_magic(const gguf_cursor *in)
{
    if (in->size == 0)
        return hd_set_error(HD_INVALID, "the file is empty");
    if (memcmp(in->bytes, "GGUF", in->size < 4 ? in->size : 4) == 0)
        return HD_OK;
    const char *what = look_alike(in);
    if (what)
        return hd_set_error(HD_INVALID, "this is not a GGUF file: it is %s", what);
    return hd_set_error(HD_INVALID, "this is not a GGUF file: it does not start with 'GGUF'");
}

static size_t read_count(gguf_cursor *in, size_t least_size, const char *things)
{
    size_t byte = in->at;
    size_t count = gguf_take_count(in, least_size, things);
    if (count > MOST_ENTRIES)
        gguf_refuse(in, byte, "%zu %s are more than the limit of %d", count, things, MOST_ENTRIES);
    return count;
}

void gguf_read_header(gguf_cursor *in, size_t *key_count, size_t *tensor_count)
{
    in->status = check_magic(in);
    gguf_take(in, 4);
    uint32_t version = gguf_take_u32(in);
    if (version && (version & 0xffffff) == 0)
        gguf_refuse(in, 4, "the file is big-endian; only little-endian files are supported");
    else if (version != 2 && version != 3)
        gguf_refuse(in, 4, "GGUF version %u is not supported, only 2 and 3", version);
    *tensor_count = read_count(in, LEAST_TENSOR_SIZE, "tensors");
    *key_count = read_count(in, LEAST_KEY_SIZE, "keys");
}
