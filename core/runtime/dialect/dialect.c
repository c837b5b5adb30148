#include "dialect.h"

#include "error.h"

hd_status dialect_check(const hd_code *code, hd_portable **facts)
{
    *facts = NULL;
    return error_set(HD_INVALID, "%s: portable source is not supported", code->file);
}

void dialect_free(hd_portable *facts)
{
    (void)facts;
}
