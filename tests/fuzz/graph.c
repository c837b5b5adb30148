/* A record or a workflow. The first byte tells them apart, so the two targets differ in their
 * seeds. */
#include "cli/lab/read/read.h"
#include "lab/read/faults.h"
#include "lab/read/seal.h"
#include "target.h"

void fuzz_graph(char *bytes, size_t size)
{
    /* Otherwise no change would get past the checksums. */
    if (bytes[0] == RECORD_MAGIC[0])
        seal_record((uint8_t *)bytes, size);
    FILE *file = fmemopen(bytes, size, "r");
    g_autoptr(GError) error = NULL;
    g_autoptr(dag) graph = dag_read_stream(file, "input", &error);
    (void)fclose(file);
    promise(graph || (error && g_str_has_prefix(error->message, "input: ")),
            "a refusal names the file");
    const char *fault = graph ? dag_fault(graph) : NULL;
    promise(!fault, fault);
}
