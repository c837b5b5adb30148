#include "report.h"

#include "../common/memory_limit.h"

#include <inttypes.h>

void report_begin(const session *from)
{
    bool json = from->wanted->json;
    results_begin(json, "architecture", from->sizes.family->name);
    results_devices(json, from->runtime);
    results_word(json, "isa", hd_ops_isa(from->ops));
    results_count(json, "workers", hd_worker_count(from->runtime));
    results_word(json, "cache_type", hd_type_describe(from->runner.cache.all.type).name);
    results_count(json, "context", from->context);
    results_real(json, "load_seconds", from->load_seconds);
    results_count(json, "peak_memory_bytes", peak_resident_bytes());
}

void report_rate(const session *from, const char *phase, size_t tokens, double seconds)
{
    bool json = from->wanted->json;
    char name[64];
    (void)snprintf(name, sizeof name, "%s_tokens", phase);
    results_count(json, name, tokens);
    (void)snprintf(name, sizeof name, "%s_seconds", phase);
    results_real(json, name, seconds);
    (void)snprintf(name, sizeof name, "%s_tokens_per_second", phase);
    results_real(json, name, per_second((double)tokens, seconds));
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
