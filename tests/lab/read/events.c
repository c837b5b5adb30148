#include "events.h"

GString *record_of(host_double *host, const hd_profile_event *events, size_t count)
{
    host_double plain = {0};
    host = host ? host : &plain;
    host->plugin = "record";
    host->output = "out";
    double_run(host, events, count);
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents("out", &bytes, &size, NULL));
    return g_string_new_len(bytes, (gssize)size);
}

dag *try_events(host_double *host, const hd_profile_event *events, size_t count)
{
    g_autoptr(GString) bytes = record_of(host, events, count);
    return try_bytes(bytes->str, bytes->len);
}

dag *read_events(const hd_profile_event *events, size_t count)
{
    dag *graph = try_events(NULL, events, count);
    assert_string_equal(said, "");
    assert_null(schedule_fault(graph, 0));
    return graph;
}

int main(void)
{
    return run_file_tests() + run_flattening_tests();
}
