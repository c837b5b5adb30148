/* Submits tasks and replays, and records graphs. */
#include "runner.h"

#include <string.h>

/* In a replay, only the call knows which buffers were bound. */
static hd_buffer *buffer_for(const place *where, const step *plan, int buffer)
{
    const step *host = where->call ? step_at(where->runner->program, plan->parent) : NULL;
    for (int u = 0; host && u < operand_count(host); u++) {
        if (host->uses[u].buffer == buffer)
            return hd_call_region(where->call, (size_t)u).buffer;
    }
    return where->buffers[buffer];
}

hd_use use_of(const place *where, const step *plan, int index)
{
    const use_plan *use = &plan->uses[index];
    hd_region region = use->region;
    region.buffer = buffer_for(where, plan, use->buffer);
    return hd_use_of(region, use->mode,
                     use->mode == HD_REDUCE ? where->runner->reducers[use->reduction] : NULL);
}

static trail trail_to(const step *plan)
{
    return (trail){{is_recorded(plan) ? plan->index - plan->parent : plan->index}};
}

static hd_binding binding_of_trail(size_t offset)
{
    return (hd_binding){offset + sizeof(int), 0, sizeof(trail) - sizeof(int)};
}

static hd_scope *scope_for(const place *where, const step *plan)
{
    return plan->scope == NO_STEP ? NULL : where->runner->states[plan->scope].scope;
}

static hd_status submit_task(const place *where, const step *plan, const hd_task *after)
{
    runner *self = where->runner;
    hd_use uses[MAX_USES];
    for (int i = 0; i < plan->use_count; i++)
        uses[i] = use_of(where, plan, i);

    g_autofree task_args *args = g_malloc(sizeof *args + plan->padding);
    *args = (task_args){self, trail_to(plan)};
    memset(args + 1, line_of(plan), plan->padding);
    hd_binding binding = binding_of_trail(offsetof(task_args, trail));
    g_autofree char *device =
        plan->on_device < 0 ? g_strdup(plan->on_queued) : g_strdup_printf("cpu%d", plan->on_device);
    hd_where restriction = {NULL, device, (uint32_t)plan->on_worker, plan->on_worker >= 0};
    hd_task_desc desc = {
        .kernel = plan->may_block    ? self->waiting_kernel
                  : plan->needs_host ? self->host_kernel
                                     : self->kernel,
        .uses = uses,
        .use_count = (size_t)operand_count(plan),
        .args = args,
        .args_size = sizeof *args + plan->padding,
        .after = after,
        .after_count = (size_t)plan->after_count,
        .priority = plan->priority,
        .blocks = plan->blocks,
        .scratch_size = plan->scratch_size,
        .where = device || restriction.has_worker ? &restriction : NULL,
        .gate = plan->is_gated ? &uses[plan->use_count - 1].region : NULL,
        .scope = scope_for(where, plan),
        .record = where->graph,
        .bindings = &binding,
        .binding_count = is_recorded(plan),
    };
    return hd_submit_sized(self->runtime, sizeof desc, STEP_FILE, line_of(plan), &desc,
                           &where->handles[plan->index]);
}

typedef struct graph_key {
    runner *runner;
    const step *first_replay;
} graph_key;

static hd_status record_step(const place *where, const step *plan)
{
    if (plan->kind == STEP_CREATE)
        return hd_graph_scratch(where->graph, buffer_at(where->runner->program, plan->target)->size,
                                &where->buffers[plan->target]);
    if (plan->kind != STEP_DROP)
        return submit_step(where, plan);
    hd_buffer_drop(where->buffers[plan->target]);
    return HD_OK;
}

static hd_status record_graph(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *buffers,
                              const void *key)
{
    (void)runtime;
    const graph_key *wanted = key;
    const program *whole = wanted->runner->program;
    const step *replay = wanted->first_replay;
    hd_buffer **own_buffers = g_new0(hd_buffer *, buffer_count(whole));
    hd_task *own_handles = g_new0(hd_task, replay->end);
    for (int i = 0; i < replay->bound_count; i++)
        own_buffers[replay->bound[i]] = buffers[i];
    place where = {wanted->runner, NULL, graph, own_buffers, own_handles};
    hd_status status = HD_OK;
    for (int i = replay->index + 1; !status && i < replay->end; i = step_at(whole, i)->end)
        status = record_step(&where, step_at(whole, i));
    g_free((void *)own_buffers);
    g_free(own_handles);
    return status;
}

static hd_status submit_replay(const place *where, const step *plan, const hd_task *after)
{
    runner *self = where->runner;
    hd_buffer *buffers[MAX_BOUND] = {0};
    size_t count = (size_t)plan->bound_count;
    for (size_t i = 0; i < count; i++)
        buffers[i] = buffer_for(where, plan, plan->bound[i]);
    graph_key key = {self, step_at(self->program, plan->graph)};
    hd_graph *graph;
    hd_status status =
        hd_graph_cache_get(self->graphs, record_graph, &key, sizeof key,
                           &(hd_graph_desc){"graph", buffers, count, sizeof(trail)}, &graph);
    job_require(&self->states[plan->index].job, !status, "its graph could not be recorded");
    if (status)
        return status;

    if (plan->is_misbound)
        buffers[count - 1] =
            buffers[count - 1] == buffers[0] ? self->buffers[STRANGER] : buffers[0];
    trail scalars = trail_to(plan);
    hd_binding binding = binding_of_trail(0);
    hd_replay_desc desc = {.graph = graph,
                           .buffers = buffers,
                           .buffer_count = count,
                           HD_SCALARS(&scalars),
                           .after = after,
                           .after_count = (size_t)plan->after_count,
                           .scope = scope_for(where, plan),
                           .record = where->graph,
                           .bindings = &binding,
                           .binding_count = is_recorded(plan)};
    status = hd_replay_sized(self->runtime, sizeof desc, STEP_FILE, line_of(plan), &desc,
                             &where->handles[plan->index]);
    hd_graph_drop(graph);
    return status;
}

hd_status submit_step(const place *where, const step *plan)
{
    hd_task after[MAX_AFTER];
    for (int i = 0; i < plan->after_count; i++)
        after[i] = where->handles[plan->after[i]];
    return (plan->kind == STEP_TASK ? submit_task : submit_replay)(where, plan, after);
}
