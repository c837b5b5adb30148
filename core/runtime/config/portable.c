/* Lets a tool that stands in for a runtime give portable source to a device. */
#include "dialect/dialect.h"
#include "error.h"
#include "runtime.h"

#include <heddle/tools.h>

hd_status hd_portable_check(const hd_code *code, const hd_portable **facts)
{
    if (!code || !facts || code->size < offsetof(hd_code, portable) || !code->data)
        return error_set(HD_INVALID, "hd_portable_check: an argument is NULL, or has no source");
    hd_code source;
    if (descriptor_copy(&source, sizeof source, code, code->size, "hd_code"))
        return HD_INVALID;
    source.data_size = strlen(code->data);
    hd_portable *found = NULL;
    hd_status status = dialect_check(&source, &found);
    *facts = found;
    return status;
}

void hd_portable_free(const hd_portable *facts)
{
    dialect_free((hd_portable *)facts);
}
