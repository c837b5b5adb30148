/* For tests that are linked with the checker itself, and not with libheddle. */
#ifndef HEDDLE_TESTS_DIALECT_CHECKING_H
#define HEDDLE_TESTS_DIALECT_CHECKING_H

#include "dialect/dialect.h"

#include <heddle/heddle.h>

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_portable, dialect_free)

/* As line 10 onwards of k.hdk. NULL if it is refused. */
static inline hd_portable *try_check(const char *source, size_t size, const char *entry)
{
    hd_code code =
        HD_CODE(.data = source, .data_size = size, .entry = entry, .file = "k.hdk", .line = 10);
    hd_portable *facts = NULL;
    hd_status status = dialect_check(&code, &facts);
    assert_int_equal(status, facts ? HD_OK : HD_INVALID);
    return facts;
}

static inline hd_portable *check(const char *source, const char *entry)
{
    hd_portable *facts = try_check(source, strlen(source), entry);
    if (!facts)
        fail_msg("%s\n%s", hd_last_error()->message, source);
    return facts;
}

#endif
