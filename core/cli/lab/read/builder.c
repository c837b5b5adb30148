#include "builder.h"

#include <string.h>

void builder_init(builder *self, journal *source, cutting *cut, dag *graph)
{
    *self = (builder){.journal = source, .cut = *cut, .graph = graph};
    *cut = (cutting){0};
    list_add(&self->tasks, (dag_task){0});
    self->access_of_datum = g_new0(uint32_t, self->cut.data.count + 1);
    self->kernel_numbers = g_new0(uint32_t, source->kernels->len + JOIN_KINDS);
    self->task_of_entry = g_new(uint32_t, source->entries.count + 1);
    for (size_t i = 0; i < source->entries.count; i++) {
        self->task_of_entry[i] = DAG_NONE;
        if (source->entries.at[i].kernel != DAG_NONE)
            self->last_id = MAX(self->last_id, source->entries.at[i].id);
    }
}

void builder_clear(builder *self)
{
    cutting_clear(&self->cut);
    g_free(self->tasks.at);
    g_free(self->histories.at);
    g_free(self->nodes.at);
    g_free(self->predecessors.at);
    g_free(self->uses.at);
    g_free(self->accesses.at);
    g_free(self->access_of_datum);
    g_free(self->task_of_entry);
    g_free(self->kernel_numbers);
}

static uint32_t access_of(uint32_t mode, bool is_rough)
{
    if (mode == HD_REDUCE)
        return ACCESS_REDUCE | (is_rough ? ACCESS_ROUGH : 0);
    if (is_rough)
        return ACCESS_ROUGH | HD_READ | (mode == HD_READ ? 0 : HD_WRITE);
    return mode == HD_COMMUTE ? ACCESS_COMMUTE : mode;
}

size_t builder_push_accesses(builder *self, const entry *task)
{
    size_t first = self->accesses.count;
    for (uint32_t u = 0; u < task->use_count; u++) {
        const region_use *use = &self->journal->uses.at[task->first_use + u];
        const region_parts *parts = &self->cut.regions[use->region];
        uint32_t mode = access_of(use->mode, parts->is_rough);
        for (uint32_t p = 0; p < parts->count; p++) {
            uint32_t datum = self->cut.parts.at[parts->first + p];
            uint32_t at = self->access_of_datum[datum];
            if (at < first || at >= self->accesses.count || self->accesses.at[at].datum != datum) {
                self->access_of_datum[datum] = (uint32_t)self->accesses.count;
                list_add(&self->accesses, (dag_use){datum, mode});
                continue;
            }
            /* As in the runtime, a use that overlaps another of its task does not commute. */
            uint32_t *both = &self->accesses.at[at].mode;
            *both |= mode;
            if (*both & ACCESS_COMMUTE)
                *both = HD_READWRITE;
        }
    }
    return first;
}

static uint32_t kernel_number(builder *self, uint32_t kernel, const char *name)
{
    uint32_t *number = &self->kernel_numbers[kernel];
    if (!*number) {
        g_ptr_array_add(self->graph->kernels, g_strdup(name));
        *number = self->graph->kernels->len;
    }
    return *number - 1;
}

static uint32_t add(builder *self, dag_task task, task_history history, const entry *run)
{
    uint32_t index = builder_next(self);
    dag_task *added = &self->tasks.at[index];
    task.first_predecessor = added->first_predecessor;
    task.first_use = added->first_use;
    *added = task;

    node facts = {.finish = history.submitted, .head = index, .start = DAG_NONE};
    for (size_t i = task.first_predecessor; i < self->predecessors.count; i++) {
        const node *earlier = &self->nodes.at[self->predecessors.at[i]];
        facts.finish = MAX(facts.finish, earlier->finish);
        facts.epoch = MAX(facts.epoch, earlier->epoch);
        facts.is_timed_by_device |= earlier->is_timed_by_device;
    }
    if (run) {
        facts.finish = run->end;
        facts.is_timed_by_device = run->ran_on >= self->journal->run->worker_count;
    }
    list_add(&self->nodes, facts);
    list_add(&self->histories, history);
    list_add(&self->tasks, (dag_task){.first_predecessor = (uint32_t)self->predecessors.count,
                                      .first_use = (uint32_t)self->uses.count});
    return index;
}

uint32_t builder_add_task(builder *self, uint32_t index, size_t first_access)
{
    const journal *source = self->journal;
    const entry *task = &source->entries.at[index];
    const char *kernel = source->kernels->pdata[task->kernel];
    bool ran = entry_ran(task);
    /* Of the tasks that need no worker, only an acquire touches its bytes. */
    if (ran || source->run->simulated_machine ||
        (task->blocks == 0 && strcmp(kernel, "acquire") == 0)) {
        for (size_t i = first_access; i < self->accesses.count; i++) {
            dag_use use = self->accesses.at[i];
            use.mode = use.mode & ACCESS_COMMUTE ? HD_READWRITE : use.mode & HD_READWRITE;
            list_add(&self->uses, use);
        }
    }
    dag_task added = {.id = task->id,
                      .duration = task->duration,
                      .kernel = kernel_number(self, task->kernel, kernel),
                      .blocks = ran ? MAX(task->blocks, 1) : 0,
                      .priority = task->priority,
                      .ran_on = task->ran_on};
    return self->task_of_entry[index] = add(self, added, task->history, ran ? task : NULL);
}

uint32_t builder_add_join(builder *self, join_kind kind, uint64_t submitted)
{
    static const char *const names[JOIN_KINDS] = {
        [JOIN_START] = "start of task",
        [JOIN_CHILDREN] = "end of children",
        [JOIN_WAIT] = "end of wait",
        [JOIN_COMMUTE] = "join of commute",
    };
    dag_task added = {.id = ++self->last_id,
                      .kernel =
                          kernel_number(self, self->journal->kernels->len + kind, names[kind]),
                      .ran_on = DAG_NONE};
    return add(self, added, (task_history){submitted, UINT64_MAX, HD_NO_WORKER, HD_OK}, NULL);
}

/* A task itself, not the end of its family. */
static uint32_t head_of_entry(const builder *self, size_t index)
{
    uint32_t task = self->task_of_entry[index];
    return task == DAG_NONE ? DAG_NONE : self->nodes.at[task].head;
}

static void finish_slices(const builder *self, timeline *run)
{
    run->begin = DAG_NO_TIME;
    for (uint32_t l = 0; l < run->lane_count; l++) {
        GArray *slices = run->lanes[l].slices;
        guint kept = 0;
        for (guint i = 0; i < slices->len; i++) {
            slice one = g_array_index(slices, slice, i);
            if (one.kind != SLICE_COPY) {
                one.subject = head_of_entry(self, one.subject);
                if (one.subject == DAG_NONE) /* a fetch for a task that a cut took */
                    continue;
            }
            g_array_index(slices, slice, kept++) = one;
            run->begin = MIN(run->begin, one.begin);
            run->end = MAX(run->end, one.end);
        }
        g_array_set_size(slices, kept);
    }
    run->begin = MIN(run->begin, run->end);
}

static void remove_withdrawn_uses(builder *self)
{
    uint32_t kept = 0;
    for (size_t t = 0, i = 0; t < self->tasks.count; t++) {
        for (; i < self->tasks.at[t].first_use; i++)
            if (self->uses.at[i].mode)
                self->uses.at[kept++] = self->uses.at[i];
        self->tasks.at[t].first_use = kept;
    }
    self->uses.count = kept;
}

void builder_finish(builder *self)
{
    dag *graph = self->graph;
    const journal *source = self->journal;
    graph->task_count = builder_next(self);
    if (source->names.count)
        graph->task_names = g_new0(const char *, (size_t)graph->task_count + 1);
    for (size_t i = 0; i < source->names.count; i++)
        if (head_of_entry(self, i) != DAG_NONE)
            graph->task_names[head_of_entry(self, i)] = source->names.at[i];
    finish_slices(self, graph->run);
    remove_withdrawn_uses(self);
    graph->tasks = list_take(&self->tasks);
    graph->predecessors = list_take(&self->predecessors);
    graph->uses = list_take(&self->uses);
    graph->datum_count = (uint32_t)self->cut.data.count;
    graph->data = list_take(&self->cut.data);
    graph->run->tasks = list_take(&self->histories);
}
