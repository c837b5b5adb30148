/* Each function that takes a size, given the descriptor of a later version and a shorter one. */
#include "support/rig.h"

#include <heddle/graph.h>
#include <heddle/ranks.h>

typedef hd_status (*entry)(const rig *on, size_t size, void *desc);

/* Each copy is on the heap, where AddressSanitizer sees a read past its end. */
static void check_entry(const rig *on, entry call, const char *name, const void *desc, size_t size,
                        size_t needed)
{
    unsigned char *longer = g_malloc0(size + sizeof(uint64_t));
    memcpy(longer, desc, size);
    assert_ok(call(on, size + sizeof(uint64_t), longer));
    longer[size + sizeof(uint64_t) - 1] = 1;
    assert_refused(call(on, size + sizeof(uint64_t), longer), name, "sets a field");

    void *shorter = g_memdup2(desc, needed);
    assert_ok(call(on, needed, shorter));
    memset(longer + needed, 0xFF, size - needed);
    assert_ok(call(on, needed, longer));
    rig_wait(on);
    g_free(shorter);
    g_free(longer);
}

/* `unused` is the first field that the descriptor does not need. */
#define CHECK_ENTRY(on, call, type, unused, ...) \
    check_entry(on, call, #type, &(type){__VA_ARGS__}, sizeof(type), offsetof(type, unused))

static hd_status do_nothing(G_GNUC_UNUSED const hd_call *call)
{
    return HD_OK;
}

static hd_status submit_task(const rig *on, size_t size, void *desc)
{
    return hd_submit_sized(on->runtime, size, NULL, 0, desc, NULL);
}

static hd_status create_buffer(const rig *on, size_t size, void *desc)
{
    hd_buffer *buffer;
    return hd_buffer_create_sized(on->runtime, size, desc, &buffer);
}

static hd_status create_kernel(const rig *on, size_t size, void *desc)
{
    hd_kernel *kernel;
    return hd_kernel_create_sized(on->runtime, size, desc, &kernel);
}

static hd_status create_with_code(const rig *on, size_t size, void *code)
{
    *(size_t *)code = size;
    hd_kernel_desc desc = {.name = "k", .cpu = do_nothing, .codes = code, .code_count = 1};
    return create_kernel(on, sizeof desc, &desc);
}

static hd_status begin_graph(const rig *on, size_t size, void *desc)
{
    hd_graph *graph;
    return hd_graph_begin_sized(on->runtime, size, desc, &graph);
}

static hd_status record_nothing(G_GNUC_UNUSED hd_runtime *runtime, G_GNUC_UNUSED hd_graph *graph,
                                G_GNUC_UNUSED hd_buffer *const *buffers,
                                G_GNUC_UNUSED const void *key)
{
    return HD_OK;
}

static hd_status get_cached(const rig *on, size_t size, void *desc)
{
    hd_graph_cache *cache;
    hd_graph *graph;
    assert_ok(hd_graph_cache_create(on->runtime, 1, &cache));
    return hd_graph_cache_get_sized(cache, size, record_nothing, NULL, 0, desc, &graph);
}

static hd_status replay(const rig *on, size_t size, void *desc)
{
    return hd_replay_sized(on->runtime, size, NULL, 0, desc, NULL);
}

static hd_status exchange(const rig *on, size_t size, void *desc)
{
    return hd_exchange_sized(on->runtime, size, NULL, 0, desc, NULL);
}

static const char source[] = "HD_KERNEL(k, 1) { HD_OUT(float, x, 0); }";

static void descriptors_of_other_versions_are_understood(void **state)
{
    const rig *on = *state;
    CHECK_ENTRY(on, submit_task, hd_task_desc, args, .kernel = on->increment,
                HD_USES(hd_readwrite(on->counter)));
    assert_int_equal(read_number(on->runtime, on->counter), 3);
    CHECK_ENTRY(on, create_buffer, hd_buffer_desc, flags, .size = 24);
    CHECK_ENTRY(on, create_kernel, hd_kernel_desc, flags, .name = "k", .cpu = do_nothing);
    CHECK_ENTRY(on, create_with_code, hd_code, portable, .format = HD_FORMAT_PORTABLE,
                .data = source);
    CHECK_ENTRY(on, begin_graph, hd_graph_desc, buffers, .name = "g");
    CHECK_ENTRY(on, get_cached, hd_graph_desc, buffers, .name = "g");
    CHECK_ENTRY(on, exchange, hd_exchange_desc, data, .kind = HD_BARRIER);

    hd_graph *graph;
    assert_ok(hd_graph_begin(on->runtime, &(hd_graph_desc){.name = "g"}, &graph));
    submit(on->runtime, .kernel = on->nothing, .record = graph);
    assert_ok(hd_graph_end(graph));
    CHECK_ENTRY(on, replay, hd_replay_desc, buffers, .graph = graph);
}

static void a_tool_cannot_pass_newer_code_unnoticed(G_GNUC_UNUSED void **state)
{
    struct {
        hd_code known;
        uint64_t newer;
    } code = {{.size = sizeof code, .format = HD_FORMAT_PORTABLE, .data = source}, 0};
    const struct hd_portable *facts;
    assert_ok(hd_portable_check(&code.known, &facts));
    hd_portable_free(facts);
    code.newer = 1;
    assert_refused(hd_portable_check(&code.known, &facts), "hd_code sets a field");
}

static void the_headers_have_the_librarys_version(G_GNUC_UNUSED void **state)
{
    g_autofree char *ours =
        g_strdup_printf("%d.%d.%d", HD_VERSION_MAJOR, HD_VERSION_MINOR, HD_VERSION_PATCH);
    assert_string_equal(hd_version(), ours);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ONCE(descriptors_of_other_versions_are_understood),
        cmocka_unit_test(a_tool_cannot_pass_newer_code_unnoticed),
        cmocka_unit_test(the_headers_have_the_librarys_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
