/* The libFuzzer target for the readers of records and workflows. */
#include "cli/lab/read/read.h"
#include "lab/read/faults.h"
#include "lab/read/seal.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void ignore(const char *warning)
{
    (void)warning;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    g_set_printerr_handler(ignore);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    /* Otherwise no change would get past the checksums. */
    if (copy[0] == (uint8_t)RECORD_MAGIC[0])
        seal_record(copy, size);
    FILE *file = fmemopen(copy, size, "r");
    g_autoptr(GError) error = NULL;
    g_autoptr(dag) graph = dag_read_stream(file, "input", &error);
    (void)fclose(file);
    const char *fault = graph ? dag_fault(graph) : error ? NULL : "a refusal has no message";
    if (fault) {
        (void)fprintf(stderr, "%s\n", fault);
        abort();
    }
    return 0;
}
