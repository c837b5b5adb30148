/* What the faulty test doubles share. Each is sound until its option `fault` names a fault. */
#ifndef HEDDLE_TESTS_KIT_FAULTY_H
#define HEDDLE_TESTS_KIT_FAULTY_H

#include <heddle-plugin/plugin.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAULT_OPTION HD_OPTION("fault", HD_OPTION_TEXT, "none", .help = "the rule to break")

static inline bool has_fault(const hd_host *host, const char *fault)
{
    return strcmp(host->option_text(host, "fault"), fault) == 0;
}

static inline void crash(void)
{
    (void)signal(SIGSEGV, SIG_DFL); /* not a sanitizer's handler */
    (void)raise(SIGSEGV);
}

static inline void maybe_die(const hd_host *host)
{
    if (has_fault(host, "crashes")) {
        printf("last words\n");
        crash();
    }
    if (has_fault(host, "exits"))
        _exit(0);
    while (has_fault(host, "hangs"))
        pause();
}

/* $DOUBLE_TABLE makes a table "longer", as if from a later version, or "shorter", with only the
 * required slots. Those beyond its size crash. */
static inline bool table_is(const char *shape)
{
    const char *wanted = getenv("DOUBLE_TABLE");
    return wanted && strcmp(wanted, shape) == 0;
}

typedef void (*any_slot)(void);

static inline void shape_table(void *table, size_t required_size, size_t known_size,
                               size_t whole_size)
{
    size_t size = table_is("shorter") ? required_size : known_size;
    for (size_t offset = size; offset < whole_size; offset += sizeof(any_slot))
        memcpy((char *)table + offset, &(any_slot){crash}, sizeof(any_slot));
    if (table_is("null-slots"))
        memset((char *)table + required_size, 0, known_size - required_size);
    *(size_t *)table = table_is("longer") ? whole_size : size;
}

#endif
