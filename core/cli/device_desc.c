#include "device_desc.h"

bool device_is_legible(const hd_device_desc *device)
{
    return HD_HAS(hd_device_desc, device, spin_ns) && device->family &&
           (device->engine_count == 0 ||
            (device->engines && HD_HAS(hd_engine_desc, device->engines, cluster)));
}

hd_engine_desc device_engine(const hd_device_desc *device, size_t index)
{
    size_t stride = device->engines->size;
    hd_engine_desc engine = {0};
    memcpy(&engine, (const char *)device->engines + index * stride, MIN(stride, sizeof engine));
    return engine;
}

GPtrArray *device_cluster_kinds(const hd_device_desc *device, uint64_t cluster)
{
    GPtrArray *kinds = g_ptr_array_new();
    for (size_t i = 0; i < device->engine_count; i++) {
        hd_engine_desc engine = device_engine(device, i);
        if (engine.cluster == cluster)
            g_ptr_array_add(kinds, (char *)engine.kind);
    }
    g_ptr_array_sort(kinds, compare_names);
    return kinds;
}

bool device_lists(const char *const *list, const char *name)
{
    return list && g_strv_contains(list, name);
}

static bool is_like_first_cluster(const hd_device_desc *device, uint64_t cluster)
{
    g_autoptr(GPtrArray) first = device_cluster_kinds(device, 1);
    g_autoptr(GPtrArray) other = device_cluster_kinds(device, cluster);
    bool alike = first->len == other->len;
    for (guint i = 0; alike && i < first->len; i++)
        alike = g_str_equal(first->pdata[i], other->pdata[i]);
    return alike;
}

static const char *engine_flaw(const hd_device_desc *device)
{
    uint64_t clusters = 0;
    for (size_t i = 0; i < device->engine_count; i++) {
        hd_engine_desc engine = device_engine(device, i);
        if (!engine.kind)
            return "has an engine without a kind";
        clusters = MAX(clusters, engine.cluster);
    }
    for (uint64_t cluster = 2; cluster <= clusters; cluster++)
        if (clusters > device->engine_count || !is_like_first_cluster(device, cluster))
            return "has clusters that are not counted from 1, or differ in their kinds of engine";
    return NULL;
}

const char *device_description_flaw(const hd_device_desc *device)
{
    bool has_operators = device->operators && device->operators[0];
    if (!device->queue_count && (device->memory_size || device->largest_allocation ||
                                 device->alignment || device->tail_padding || has_operators))
        return "has memory or operators, but its queue_count is zero";
    if (device->queue_count && (device->flags & (HD_DEVICE_LENDS_ENGINES | HD_DEVICE_FILLS_HOST)))
        return "is queued, but has a flag that is for host devices";
    if (!(device->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS) && !has_operators &&
        !(device->formats && device->formats[0]))
        return "can run nothing: no cpu function, format or operator";
    return engine_flaw(device);
}

const char *device_description_fault(const hd_device_desc *device, const hd_plugin *owner)
{
    bool runs_functions = device->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS;
    uint64_t unknown = (device->flags & ~(uint64_t)HD_KNOWN_DEVICE_FLAGS_) |
                       (device->capabilities & ~(uint64_t)HD_KNOWN_CAPABILITIES_);
    if (unknown && owner->abi_minor <= HD_ABI_MINOR)
        return "has an unknown flag or capability";
    if (!device->family[0])
        return "has no family";
    if (!device->engine_count)
        return "has no engine";
    if (!device->queue_count)
        return runs_functions ? NULL : "is a host device, but lacks HD_DEVICE_RUNS_CPU_FUNCTIONS";
    if (runs_functions && !(device->flags & (HD_DEVICE_ADDRESSES | HD_DEVICE_UNIFIED)))
        return "runs cpu functions, but has neither HD_DEVICE_ADDRESSES nor HD_DEVICE_UNIFIED";
    if (!device->memory_size)
        return "is queued, but its memory_size is zero";
    if (device->alignment & (device->alignment - 1))
        return "has an alignment that is no power of two";
    return NULL;
}

const char *device_slot_fault(const hd_device_desc *device, const hd_device_table *table)
{
    for (const char *const *format = device->formats; format && *format; format++)
        if (!table->build && !g_str_equal(*format, HD_FORMAT_FUNCTION))
            return "lists formats of code, so it needs the slot \"build\"";
    if (!device->queue_count)
        return NULL;
    if (!table->allocate)
        return "is queued, so it needs the slot \"allocate\"";
    if (!table->release)
        return "is queued, so it needs the slot \"release\"";
    if (!table->poll)
        return "is queued, so it needs the slot \"poll\"";
    if (!table->copy && !(device->flags & HD_DEVICE_UNIFIED))
        return "has its own memory, so it needs the slot \"copy\"";
    return NULL;
}
