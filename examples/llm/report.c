#include "report.h"

#include "../common/memory_limit.h"

#include <inttypes.h>

static void print_name(const session *from, const char *name)
{
    printf(from->wanted->json ? ", \"%s\": " : "\n%-27s", name);
}

static void report_word(const session *from, const char *name, const char *word)
{
    print_name(from, name);
    printf(from->wanted->json ? "\"%s\"" : "%s", word);
}

void report_count(const session *from, const char *name, size_t value)
{
    print_name(from, name);
    printf("%zu", value);
}

void report_real(const session *from, const char *name, double value)
{
    print_name(from, name);
    printf("%.7g", value);
}

static void report_devices(const session *from)
{
    bool json = from->wanted->json;
    print_name(from, "devices");
    for (size_t i = 0; i < hd_worker_count(from->runtime); i++) {
        const hd_worker_info *worker = hd_worker(from->runtime, i);
        if (i && worker->device == hd_worker(from->runtime, i - 1)->device)
            continue;
        (void)fputs(i ? ", " : json ? "[" : "", stdout);
        text_print(stdout, worker->device_name, strlen(worker->device_name),
                   json ? PRINT_JSON : PRINT_ALL);
    }
    (void)fputs(json ? "]" : "", stdout);
}

void report_begin(const session *from)
{
    printf(from->wanted->json ? "{\"%s\": \"%s\"" : "%-27s%s", "architecture",
           from->sizes.family->name);
    report_devices(from);
    report_word(from, "isa", hd_ops_isa(from->ops));
    report_count(from, "workers", hd_worker_count(from->runtime));
    report_word(from, "cache_type", hd_type_describe(from->runner.cache.all.type).name);
    report_count(from, "context", from->context);
    report_real(from, "load_seconds", from->load_seconds);
    report_count(from, "peak_memory_bytes", peak_resident_bytes());
}

void report_rate(const session *from, const char *phase, size_t tokens, double seconds)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s_tokens", phase);
    report_count(from, name, tokens);
    (void)snprintf(name, sizeof name, "%s_seconds", phase);
    report_real(from, name, seconds);
    (void)snprintf(name, sizeof name, "%s_tokens_per_second", phase);
    report_real(from, name, per_second((double)tokens, seconds));
}

void report_end(const session *from)
{
    puts(from->wanted->json ? "}" : "");
}

void print_ids(const id_list *ids, bool json)
{
    if (json)
        putchar('[');
    for (size_t i = 0; i < ids->count; i++)
        printf("%s%" PRId32, !i ? "" : json ? ", " : " ", ids->items[i]);
    if (json)
        putchar(']');
}
