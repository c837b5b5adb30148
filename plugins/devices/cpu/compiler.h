/* Makes host functions of portable source, with the system's C compiler. */
#ifndef HEDDLE_CPU_COMPILER_H
#define HEDDLE_CPU_COMPILER_H

#include <heddle-plugin/code.h>
#include <heddle-plugin/plugin.h>

typedef struct compiler compiler;

/* Reads the options `compiler` and `cache_size`. It does not look for the compiler yet. */
hd_status compiler_open(const hd_host *host, compiler **opened);
/* Unloads every function. NULL is ignored. */
void compiler_close(compiler *self);
/* As the `build` slot; any thread may call it. */
hd_status compiler_build(compiler *self, const hd_code *code, void **function);

#endif
