/* Turns the graph's lists of predecessors round. */
#include "problem.h"

/* Looking through a join multiplies its edges. It may by this much, as may the whole graph's. */
#define MOST_GROWTH 8

static task_lists invert(const dag *graph)
{
    uint32_t edges = graph->tasks[graph->task_count].first_predecessor;
    task_lists lists = {large_array((size_t)graph->task_count + 1, sizeof(uint32_t)),
                        large_array(edges, sizeof(uint32_t))};
    for (uint32_t edge = 0; edge < edges; edge++)
        lists.first[graph->predecessors[edge]]++;
    for (uint32_t i = 0; i < graph->task_count; i++)
        lists.first[i + 1] += lists.first[i];
    for (uint32_t i = graph->task_count; i-- > 0;)
        for (uint32_t edge = graph->tasks[i].first_predecessor;
             edge < graph->tasks[i + 1].first_predecessor; edge++)
            lists.items[--lists.first[graph->predecessors[edge]]] = i;
    return lists;
}

static int later_first(const void *a, const void *b)
{
    return (*(const uint32_t *)a < *(const uint32_t *)b) -
           (*(const uint32_t *)a > *(const uint32_t *)b);
}

static void sort_and_thin(GArray *items, guint begin)
{
    uint32_t *all = (uint32_t *)(void *)items->data;
    qsort(all + begin, items->len - begin, sizeof *all, later_first);
    guint end = begin;
    for (guint i = begin; i < items->len; i++)
        if (end == begin || all[i] != all[end - 1])
            all[end++] = all[i];
    g_array_set_size(items, end);
}

/* Lists are made from the last task to the first, each backwards: task i's lies from ends[i + 1] to
 * ends[i]. */
static task_lists look_through_joins(const dag *graph, task_lists direct)
{
    uint32_t count = graph->task_count;
    uint64_t edges = direct.first[count];
    uint64_t budget = MIN(MOST_GROWTH * (edges + count), UINT32_MAX - edges);
    uint32_t *ends = g_new0(uint32_t, (size_t)count + 1);
    GArray *items = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), (guint)edges + 1);
    for (uint32_t i = count; i-- > 0; ends[i] = items->len) {
        bool is_mixed = false;
        for (uint32_t edge = direct.first[i + 1]; edge-- > direct.first[i];) {
            uint32_t later = direct.items[edge];
            const dag_task *task = &graph->tasks[later];
            uint64_t in = task[1].first_predecessor - task->first_predecessor;
            uint64_t out = ends[later] - ends[later + 1];
            if (task->blocks) {
                g_array_append_val(items, later);
            } else if (out && out <= budget && in * out <= MOST_GROWTH * (in + out)) {
                budget -= out;
                g_array_set_size(items, items->len + (guint)out);
                memcpy(&g_array_index(items, uint32_t, items->len - out),
                       &g_array_index(items, uint32_t, ends[later + 1]), out * sizeof(uint32_t));
                is_mixed = true;
            }
        }
        if (is_mixed)
            sort_and_thin(items, ends[i + 1]);
    }
    uint32_t total = items->len;
    task_lists lists = {ends, (uint32_t *)(void *)g_array_free(items, FALSE)};
    for (uint32_t i = 0; i < total / 2; i++) {
        uint32_t early = lists.items[i];
        lists.items[i] = lists.items[total - 1 - i];
        lists.items[total - 1 - i] = early;
    }
    for (uint32_t i = 0; i <= count; i++)
        lists.first[i] = total - ends[i];
    return lists;
}

void find_successors(problem *self)
{
    const dag *graph = self->graph;
    self->successors = self->successors_past_joins = invert(graph);
    for (uint32_t i = 0; i < graph->task_count; i++)
        if (!graph->tasks[i].blocks) {
            self->successors_past_joins = look_through_joins(graph, self->successors);
            return;
        }
}
