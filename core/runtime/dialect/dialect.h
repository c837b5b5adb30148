/* Checks source in the portable dialect, so that every device refuses the same things. */
#ifndef HEDDLE_RUNTIME_DIALECT_H
#define HEDDLE_RUNTIME_DIALECT_H

#include <heddle-plugin/portable.h>

/* `code->data` ends with a NUL, and `data_size` is set. A refusal is HD_INVALID, with file and line
 * in this thread's error; the only other failure is HD_NO_MEMORY. */
hd_status dialect_check(const hd_code *code, hd_portable **facts);
/* NULL is ignored. */
void dialect_free(hd_portable *facts);

#endif
