/* Stages about how tasks nest, wait, repeat and fail. */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

#define LONG_ENOUGH (HD_FOREVER - 1)

static const area corner = {0, 0, 2, 2};

/* Submits a script that adds `number` to the corner, unless it fails. */
#define add_by_script(self, handle, body, number)                                             \
    (works(attempt(self, handle, SCRIPT(self, body), HD_USES(hd_readwrite((self)->grid)))) && \
     (model_add(self, corner, number), true))

/* The buffer passes to the program with a reduction still to be folded in. */
static hd_status make_a_buffer(const hd_call *call, trial *self)
{
    (void)call;
    hd_buffer_desc desc = {CELL, .flags = HD_BUFFER_ZEROED};
    hd_buffer *made;
    hd_status status = hd_buffer_create(self->runtime, &desc, &made);
    for (int i = 0; i < LARGE_GROUP && !status; i++)
        status = attempt(self, NULL, ADD(self, 6), HD_USES(hd_reduce(made, self->sum)), ON_HOST);
    self->made = status ? NULL : made;
    return status;
}

static hd_status spawn(const hd_call *call, trial *self)
{
    (void)call;
    hd_region region = region_of(self->grid, corner);
    hd_scope *scope;
    hd_buffer *scratch;
    hd_task child;
    hd_status status;
    /* A wait with a time-out passes the worker to another thread. */
    if ((status = attempt(self, &child, ADD(self, 1), HD_USES(hd_readwrite(region)), ON_BOARD)) ||
        (status = hd_wait(self->runtime, child, LONG_ENOUGH)) ||
        (status = hd_scope_create(self->runtime, NULL, &scope)) ||
        (status = hd_scope_scratch(scope, CELL, &scratch)) ||
        (status = attempt(self, NULL, SET(self, 1), HD_USES(hd_write(scratch)), .scope = scope,
                          ON_HOST)) ||
        (status = attempt(self, NULL, ADD(self, 2), HD_USES(hd_commute(region)), ON_HOST)))
        return status;
    return attempt(self, NULL, ADD(self, 4), HD_USES(hd_reduce(region, self->sum)), ON_HOST);
}

static hd_status trespass(const hd_call *call, trial *self)
{
    (void)call;
    gives(attempt(self, NULL, ADD(self, 1), HD_USES(hd_readwrite(self->grid))), HD_INVALID);
    return HD_OK;
}

static void nesting(trial *self)
{
    (void)add_by_script(self, NULL, spawn, 7);
    works(attempt(self, NULL, SCRIPT(self, trespass),
                  HD_USES(hd_readwrite(region_of(self->grid, corner)))));
    self->made = NULL;
    works(attempt(self, NULL, SCRIPT(self, make_a_buffer)));
    works(settle(self));
    hd_access access;
    if (self->made && works(hd_acquire(self->runtime, hd_read(self->made), NULL, &access))) {
        insist(*(uint64_t *)access.operand.data == 6 * LARGE_GROUP);
        insist(hd_release(self->runtime, &access) == HD_OK);
    }
    hd_buffer_drop(self->made);
    works(settle(self));
}

static hd_status add_one_to_corner(const hd_call *call, hd_status outcome, void *unused)
{
    (void)unused;
    for (size_t i = 0; !outcome && i < corner.rows * corner.columns; i++)
        ((uint64_t *)call->operands->data)[i / corner.columns * SIDE + i % corner.columns]++;
    return outcome;
}

static hd_status suspend(const hd_call *call, trial *self)
{
    return hd_suspend(call, self->event, add_one_to_corner, NULL);
}

static hd_status defer_and_release(const hd_call *call, trial *self)
{
    hd_signaller signaller;
    hd_status status = hd_defer(call, &signaller);
    if (status)
        return status;
    (void)add_one_to_corner(call, HD_OK, NULL);
    works(hd_release_early(call, 0));
    return hd_signal(self->runtime, &signaller, HD_OK, NULL);
}

static void events(trial *self)
{
    hd_runtime *runtime = self->runtime;
    hd_signaller signaller;
    hd_task tasks[2];
    size_t index;
    if (works(hd_event_create(runtime, "go", &self->event, &signaller))) {
        bool both = add_by_script(self, &tasks[0], suspend, 1);
        both &= add_by_script(self, &tasks[1], defer_and_release, 1);
        gives(hd_wait(runtime, self->event, 0), HD_BUSY);
        insist(hd_signal(runtime, &signaller, HD_OK, NULL) == HD_OK);
        if (both && works(hd_wait_any(runtime, tasks, 2, HD_FOREVER, &index)))
            works(hd_wait_each(runtime, tasks, 2, HD_FOREVER));
    }
    if (works(hd_event_create(runtime, NULL, &tasks[0], &signaller))) {
        hd_signaller_drop(runtime, &signaller);
        gives(hd_wait(runtime, tasks[0], HD_FOREVER), HD_FAILED);
    }
    works(settle(self));
}

static void scopes(trial *self)
{
    hd_scope *scope;
    if (!works(hd_scope_create(self->runtime, "job", &scope)))
        return;
    hd_buffer *scratch;
    for (size_t i = 0; i < 6 && works(hd_scope_scratch(scope, CELL << i % 5, &scratch)); i++) {
        works(attempt(self, NULL, SET(self, 1), HD_USES(hd_write(scratch)), .scope = scope,
                      HD_ON_FAMILY(i ? "cpu" : "board")));
        hd_buffer_drop(scratch);
    }
    hd_use use = hd_commute(region_of(self->grid, corner));
    if (works(attempt(self, NULL, ADD(self, 1), HD_USES(use), .scope = scope, ON_HOST)))
        model_add(self, corner, 1);
    works(hd_scope_wait(scope, HD_FOREVER));
    insist(hd_scope_cancel(scope) == HD_OK);
    bool cancels = works(attempt(self, NULL, .kernel = self->failing, .scope = scope));
    works(hd_scope_seal(scope));
    hd_scope_close(scope);
    gives(settle(self), cancels ? HD_CANCELLED : HD_OK);
}

/* Adds the scalar and 3 to the corner, by way of scratch and a reduction. */
static hd_status record_additions(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *buffers,
                                  const void *key)
{
    const trial *self = *(trial *const *)key;
    (void)runtime;
    hd_region region = region_of(buffers[0], corner);
    hd_buffer *scratch;
    hd_task first;
    hd_status status;
    if ((status = hd_graph_scratch(graph, CELL, &scratch)) ||
        (status = attempt(self, &first, SET(self, 1), HD_USES(hd_write(scratch)), .record = graph,
                          ON_HOST)) ||
        (status = attempt(self, NULL, ADD(self, 0), HD_USES(hd_readwrite(region), hd_read(scratch)),
                          HD_BINDINGS({0, 0, CELL}), HD_AFTER(first), .record = graph, ON_BOARD)))
        return status;
    return attempt(self, NULL, ADD(self, 3), HD_USES(hd_reduce(region, self->sum)), .record = graph,
                   ON_HOST);
}

static void replay_within_another(trial *self, hd_graph *inner)
{
    hd_runtime *runtime = self->runtime;
    hd_graph *outer;
    if (!works(hd_graph_begin(runtime, &(hd_graph_desc){HD_BUFFERS(self->grid)}, &outer)))
        return;
    hd_replay_desc nested = {inner, HD_BUFFERS(self->grid), HD_SCALARS(&(uint64_t){20}),
                             .record = outer};
    if (works(hd_replay(runtime, &nested, NULL)) && works(hd_graph_end(outer)) &&
        works(hd_replay(runtime, &(hd_replay_desc){outer, HD_BUFFERS(self->grid)}, NULL)))
        model_add(self, corner, 23);
    hd_graph_drop(outer);
}

static void graphs(trial *self)
{
    hd_graph_cache *cache;
    if (!works(hd_graph_cache_create(self->runtime, 1, &cache)))
        return;
    hd_graph_desc desc = {"additions", HD_BUFFERS(self->grid), .scalars_size = CELL};
    hd_graph *graph;
    if (works(hd_graph_cache_get(cache, record_additions, &self, sizeof(trial *), &desc, &graph))) {
        hd_replay_desc replay = {graph, HD_BUFFERS(self->grid), HD_SCALARS(&(uint64_t){10})};
        if (works(hd_replay(self->runtime, &replay, NULL)))
            model_add(self, corner, 13);
        replay_within_another(self, graph);
        char *picture = NULL;
        if (works(hd_graph_to_graphviz(graph, &picture)))
            insist(strstr(picture, "reduces into 2 rows") && strstr(picture, "t0 -> t1;") &&
                   !strstr(picture, "memory"));
        free(picture);
        hd_graph_drop(graph);
    }
    hd_graph_cache_drop(cache);
    works(settle(self));
}

static hd_status have_a_failing_child(const hd_call *call, trial *self)
{
    return attempt(self, NULL, .kernel = self->failing,
                   HD_USES(hd_write(hd_range(hd_call_region(call, 0).buffer, 0, CELL))));
}

static hd_status fail_in_a_replay(trial *self, hd_buffer *pair, hd_task *task)
{
    hd_graph *graph;
    hd_status status = hd_graph_begin(self->runtime, &(hd_graph_desc){HD_BUFFERS(pair)}, &graph);
    if (status)
        return status;
    if (!(status = attempt(self, NULL, .kernel = self->failing, .record = graph,
                           HD_USES(hd_readwrite(hd_range(pair, 0, CELL))))) &&
        !(status = hd_graph_end(graph)))
        status = hd_replay(self->runtime, &(hd_replay_desc){graph, HD_BUFFERS(pair)}, task);
    hd_graph_drop(graph);
    return status;
}

/* However short memory is, nothing that follows a failure may pass for a success. */
static void check_spoils(trial *self, hd_buffer *pair, hd_task failed)
{
    hd_task reader, follower;
    hd_access access;
    if (works(attempt(self, &reader, ADD(self, 0), HD_USES(hd_read(pair)))))
        gives(hd_wait(self->runtime, reader, HD_FOREVER), HD_FAILED);
    gives(settle(self), HD_FAILED);
    gives(hd_wait(self->runtime, failed, HD_FOREVER), HD_FAILED);
    gives(hd_acquire(self->runtime, hd_read(pair), NULL, &access), HD_FAILED);
    if (works(attempt(self, &follower, SET(self, 0), HD_AFTER(failed))))
        gives(hd_wait(self->runtime, follower, HD_FOREVER), HD_FAILED);
}

static void failures(trial *self)
{
    for (int way = 0; way < 3; way++) {
        hd_buffer *pair;
        hd_task task = {0};
        hd_buffer_desc desc = {2 * CELL, .flags = HD_BUFFER_ZEROED};
        if (!works(hd_buffer_create(self->runtime, &desc, &pair)))
            continue;
        hd_use use = hd_readwrite(pair);
        if (works(way == 0 ? attempt(self, &task, .kernel = self->failing, HD_USES(use), ON_BOARD)
                  : way == 1
                      ? attempt(self, &task, SCRIPT(self, have_a_failing_child), HD_USES(use))
                      : fail_in_a_replay(self, pair, &task)))
            check_spoils(self, pair, task);
        hd_buffer_drop(pair);
        (void)settle(self); /* check_spoils has judged what there is to report */
    }
}

static void dumps(trial *self)
{
    hd_access access;
    if (!works(hd_acquire(self->runtime, hd_read(self->grid), NULL, &access)))
        return;
    unsigned count = 0;
    hd_task last;
    while (count < 5 &&
           works(attempt(self, &last, ADD(self, 0), HD_USES(hd_readwrite(self->grid)), ON_HOST)))
        count++;
    for (hd_dump_format format = HD_DUMP_TEXT; format <= HD_DUMP_GRAPHVIZ; format++) {
        char *text = NULL;
        if (!works(hd_dump(self->runtime, format, &text)))
            continue;
        unsigned waiting = 0;
        for (const char *at = text; (at = strstr(at + 1, "is waiting"));)
            waiting++;
        insist(waiting == count && strstr(text, "has not been released") &&
               !strstr(text, "memory"));
        free(text);
    }
    if (count)
        gives(hd_wait(self->runtime, last, HD_FOREVER), HD_STALLED);
    insist(hd_release(self->runtime, &access) == HD_OK);
    works(settle(self));
}

const stage control_stages[] = {
    STAGE(nesting), STAGE(events), STAGE(scopes), STAGE(graphs), STAGE(failures), STAGE(dumps), {0},
};
