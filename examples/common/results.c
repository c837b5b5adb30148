#include "results.h"

#include "text.h"

#include <string.h>

void results_begin(bool json, const char *name, const char *word)
{
    printf(json ? "{\"%s\": \"%s\"" : "%-27s%s", name, word);
}

void results_name(bool json, const char *name)
{
    printf(json ? ", \"%s\": " : "\n%-27s", name);
}

void results_word(bool json, const char *name, const char *word)
{
    results_name(json, name);
    printf(json ? "\"%s\"" : "%s", word);
}

void results_count(bool json, const char *name, size_t value)
{
    results_name(json, name);
    printf("%zu", value);
}

void results_real(bool json, const char *name, double value)
{
    results_name(json, name);
    printf("%.7g", value);
}

void results_devices(bool json, const hd_runtime *runtime)
{
    results_name(json, "devices");
    for (size_t i = 0; i < hd_worker_count(runtime); i++) {
        const hd_worker_info *worker = hd_worker(runtime, i);
        if (i && worker->device == hd_worker(runtime, i - 1)->device)
            continue;
        (void)fputs(i ? ", " : json ? "[" : "", stdout);
        text_print(stdout, worker->device_name, strlen(worker->device_name),
                   json ? PRINT_JSON : PRINT_ALL);
    }
    (void)fputs(json ? "]" : "", stdout);
}

void results_end(bool json)
{
    puts(json ? "}" : "");
}
