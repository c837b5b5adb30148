#include "recorder.h"

hd_graph *begin_graph_as(const rig *on, const hd_graph_desc *desc)
{
    hd_graph *graph = NULL;
    assert_ok(hd_graph_begin(on->runtime, desc, &graph));
    return graph;
}

hd_task replay_at(const rig *on, const hd_replay_desc *desc, const char *file, int line)
{
    hd_task task = {0};
    check_status(hd_replay_sized(on->runtime, sizeof *desc, file, line, desc, &task), HD_OK,
                 (const char *[]){NULL}, file, line);
    return task;
}

hd_buffer *make_graph_scratch(hd_graph *graph, size_t size)
{
    hd_buffer *scratch = NULL;
    assert_ok(hd_graph_scratch(graph, size, &scratch));
    return scratch;
}

hd_graph *record_chain(const rig *on, unsigned length)
{
    hd_graph *graph = begin_graph(on, .name = "chain", HD_BUFFERS(on->counter));
    while (length--)
        submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)),
               .record = graph);
    assert_ok(hd_graph_end(graph));
    return graph;
}
