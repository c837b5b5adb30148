/* Frozen with each release: its samples of the dialect build as host functions, and are accepted as
 * portable source. Each kernel is written to NAME.cl as a plugin of that release would build it. */
#include <heddle-plugin/portable-preludes.h>
#include <heddle/tools.h>
#include <stdio.h>
#include <string.h>

#define HD_PORTABLE_FILE "samples.hdk"
#define HD_PORTABLE_TEXT samples_text
#include <heddle-plugin/portable-host.h>

#define HD_PORTABLE_FILE "wide.hdk"
#define HD_PORTABLE_TEXT wide_text
#include <heddle-plugin/portable-host.h>

static bool write_for_opencl(const char *entry, const char *source)
{
    char path[80];
    (void)snprintf(path, sizeof path, "%s.cl", entry);
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    bool written = fputs(HD_PRELUDE_OPENCL, file) >= 0 && fputs(source, file) >= 0;
    return fclose(file) == 0 && written;
}

static bool describe_kernels(const char *text)
{
    char entry[64];
    for (const char *at = text; (at = strstr(at, "\nHD_KERNEL(")); at++) {
        if (sscanf(at, " HD_KERNEL(%63[^,]", entry) != 1)
            return false;
        const hd_portable *facts = NULL;
        hd_code code = HD_CODE(.format = HD_FORMAT_PORTABLE, .data = text, .entry = entry);
        if (hd_portable_check(&code, &facts) != HD_OK) {
            (void)fprintf(stderr, "%s\n", hd_last_error()->message);
            return false;
        }
        printf("%s: threads %u, operands %u, arguments %zu, needs %u\n", entry, facts->threads,
               facts->operand_count, facts->args_size, (unsigned)facts->needs);
        bool written = write_for_opencl(entry, facts->source);
        hd_portable_free(facts);
        if (!written)
            return false;
    }
    return true;
}

int main(void)
{
    return !describe_kernels(samples_text) || !describe_kernels(wide_text);
}
