/* From a record's file to its dag. */
#include "builder.h"

#include <inttypes.h>

/* More than a clock that steps back explains. */
#define NOTABLE_OVERLAP_NS 100000

/* Fills in what a cut took, and returns how many tasks lack their run or their description. */
static size_t mend_entries(journal *source)
{
    size_t incomplete = 0;
    for (size_t i = 0; i < source->entries.count; i++) {
        entry *task = &source->entries.at[i];
        if (task->kernel == DAG_NONE)
            continue;
        bool lacks_run = !entry_ran(task) && task->blocks > 0 &&
                         (task->history.status == HD_OK || task->history.status == HD_BUSY);
        incomplete += lacks_run || !task->has_terms;
        if (lacks_run && source->run->is_cut_off)
            task->history.status = HD_BUSY;
        if (!task->has_terms && entry_ran(task))
            task->history.submitted = task->begin;
    }
    return incomplete;
}

/* The simulator marks the tasks that it left unfinished. */
static bool was_stopped(const journal *source)
{
    for (size_t i = 0; source->run->simulated_machine && i < source->entries.count; i++)
        if (source->entries.at[i].history.status == HD_BUSY)
            return true;
    return false;
}

static void warn_of_cut(const journal *source, const char *cause, size_t incomplete,
                        const char *path)
{
    bool any_ran = false;
    for (size_t i = 0; !any_ran && i < source->entries.count; i++)
        any_ran = entry_ran(&source->entries.at[i]);
    g_autofree char *loss =
        !any_ran ? g_strdup("no task ran before it")
        : incomplete
            ? g_strdup_printf("%zu of its tasks lack their run or their description", incomplete)
            : g_strdup("any later tasks are missing");
    warn_about(path, "the record is cut off, %s, and is read up to the cut; %s", cause, loss);
}

/* A simulated program waits from time 0 until its last task ends. A copy that nothing waited for
 * may go on after that. */
static void take_span_of_wait(timeline *run, uint64_t end)
{
    run->begin = run->end = 0;
    for (uint32_t i = 0; i < run->lane_count; i++)
        for (guint j = 0; j < run->lanes[i].slices->len; j++) {
            slice *one = &g_array_index(run->lanes[i].slices, slice, j);
            if (one->kind == SLICE_COPY && i >= run->worker_count)
                *one = (slice){MIN(one->begin, end), MIN(one->end, end), one->subject, SLICE_COPY};
            run->end = MAX(run->end, one->end);
        }
    run->end = MAX(run->end, end);
}

static void add_as_given(builder *target, uint32_t index)
{
    target->accesses.count = 0;
    builder_push_accesses(target, &target->journal->entries.at[index]);
    builder_add_task(target, index, 0);
}

/* A simulation's tasks and edges are complete, and in order. */
static void copy_simulation(builder *target, edge_list *edges)
{
    const journal *source = target->journal;
    for (size_t i = 0; i < source->submitted.count; i++)
        add_as_given(target, source->submitted.at[i]);
    for (uint32_t i = 0; i < source->entries.count; i++)
        if (source->entries.at[i].kernel != DAG_NONE && !source->entries.at[i].is_submitted)
            add_as_given(target, i);
    for (size_t i = 0; i < source->entries.count; i++) {
        for (uint32_t link = source->entries.at[i].last_edge; link != DAG_NONE;
             link = source->edges.at[link].previous) {
            edge one = {target->task_of_entry[source->edges.at[link].predecessor],
                        target->task_of_entry[i]};
            if (one.from != DAG_NONE && one.to != DAG_NONE)
                list_add(edges, one);
        }
    }
}

static bool cut_data(journal *source, cutting *cut, const char *path, GError **error)
{
    cut_regions(&source->regions, source->edges.count, cut);
    region_set_clear(&source->regions);
    if (cut->use_count > MOST_ITEMS)
        return refuse(error, "the record's tasks make more than %u uses of data", MOST_ITEMS);
    uint64_t bytes = 0;
    for (size_t i = 0; i < cut->data.count; i++)
        if (!add_up(&bytes, cut->data.at[i].bytes))
            return refuse(error, "the sizes of the record's regions add up to 8 EiB, and overflow");
    if (cut->rough_buffers)
        warn_about(path,
                   "the regions of %zu %s overlap in too many ways to follow; there, transfers are "
                   "approximate, and only the recorded edges hold",
                   cut->rough_buffers, cut->rough_buffers == 1 ? "buffer" : "buffers");
    return true;
}

static bool build(dag *graph, journal *source, edge_list *edges, const char *path, GError **error)
{
    cutting cut;
    bool is_built = cut_data(source, &cut, path, error);
    builder target;
    builder_init(&target, source, &cut, graph);
    if (is_built && graph->run->simulated_machine)
        copy_simulation(&target, edges);
    else if (is_built)
        is_built = flatten(&target, edges, error);
    if (is_built)
        builder_finish(&target);
    if (is_built && graph->run->simulated_machine && source->wait_ends.count)
        take_span_of_wait(graph->run, source->wait_ends.at[source->wait_ends.count - 1].key);
    builder_clear(&target);
    return is_built;
}

static bool gather_and_build(dag *graph, FILE *file, edge_list *edges, const char *path,
                             GError **error)
{
    g_autoptr(journal) source = journal_new(graph->run);
    if (!journal_read(source, file, graph->strings, error))
        return false;
    bool is_stopped = was_stopped(source);
    graph->run->is_cut_off |= is_stopped;
    size_t incomplete = mend_entries(source);
    if (graph->run->is_cut_off)
        warn_of_cut(source,
                    is_stopped ? "since its simulation failed"
                               : "as by a crash or a missing hd_close",
                    incomplete, path);
    if (source->greatest_overlap > NOTABLE_OVERLAP_NS)
        warn_about(path, "slices of one lane overlap by up to %" PRIu64 " ns, and were shortened",
                   source->greatest_overlap);
    return build(graph, source, edges, path, error);
}

static bool link_late(dag *graph, const edge_list *edges, const char *path, GError **error)
{
    index_list cycle = {0};
    if (!edges->count || dag_link(graph, edges, &cycle))
        return true;
    g_autofree char *names = describe_cycle(graph, &cycle);
    g_free(cycle.at);
    if (graph->run->simulated_machine)
        return refuse(error, "the tasks form a cycle: %s", names);
    warn_about(path, "commuting tasks are left unordered, since their times give a cycle: %s",
               names);
    return true;
}

bool read_record(dag *graph, FILE *file, const char *path, GError **error)
{
    graph->run = g_new0(timeline, 1);
    edge_list edges = {0};
    bool is_read =
        gather_and_build(graph, file, &edges, path, error) && link_late(graph, &edges, path, error);
    g_free(edges.at);
    return is_read;
}
