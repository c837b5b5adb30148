#include "story.h"

#include "cli.h"

dag *story_new(void)
{
    dag *self = g_new0(dag, 1);
    self->tasks = g_new0(dag_task, STORY_TASKS + 1);
    self->predecessors = g_new0(uint32_t, (size_t)STORY_TASKS * STORY_TASKS);
    self->kernels = g_ptr_array_new_with_free_func(g_free);
    self->class_names = g_ptr_array_new();
    self->strings = g_string_chunk_new(64);
    self->costs = g_array_new(FALSE, FALSE, sizeof(dag_cost));
    self->run = g_new0(timeline, 1);
    self->run->scheduler = g_strdup("story");
    self->run->lanes = g_new0(lane, STORY_LANES);
    self->run->tasks = g_new0(task_history, STORY_TASKS);
    return self;
}

uint32_t story_lane(dag *self, uint32_t device, const char *engine)
{
    static const char *const names[] = {"d0", "d1", "d2", "d3"};
    g_assert_true(self->run->lane_count < STORY_LANES && device < G_N_ELEMENTS(names));
    self->run->lanes[self->run->lane_count] =
        (lane){plain_worker(names[device], "any", engine, device),
               g_array_new(FALSE, FALSE, sizeof(slice))};
    return self->run->lane_count++;
}

uint32_t story_workers(dag *self, uint32_t device, const char *engine, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        self->run->worker_count = story_lane(self, device, engine) + 1;
    return self->run->worker_count - 1;
}

uint32_t story_add(dag *self, story_task task)
{
    g_assert_true(self->task_count < STORY_TASKS);
    uint32_t index = self->task_count++;
    dag_task *added = &self->tasks[index];
    const char *kernel = task.kernel ? task.kernel : "work";
    if (!g_ptr_array_find_with_equal_func(self->kernels, kernel, g_str_equal, &added->kernel)) {
        added->kernel = self->kernels->len;
        g_ptr_array_add(self->kernels, g_strdup(kernel));
    }
    added->id = index + 1;
    added->blocks = MAX(task.blocks, 1);
    added[1].first_predecessor = added->first_predecessor;
    for (const char *letter = task.after; letter && *letter; letter++)
        self->predecessors[added[1].first_predecessor++] = (uint32_t)(*letter - 'a');
    self->run->tasks[index] = (task_history){.submitted = task.submitted,
                                             .devices = task.devices ? task.devices : UINT64_MAX,
                                             .worker = task.only_on - 1};
    return index;
}

void story_slice(dag *self, uint32_t lane_index, slice_kind kind, uint64_t subject, uint64_t begin,
                 uint64_t end)
{
    timeline *run = self->run;
    slice added = {.begin = begin, .end = end, .subject = subject, .kind = kind};
    g_array_append_val(run->lanes[lane_index].slices, added);
    run->begin = run->end ? MIN(run->begin, begin) : begin;
    run->end = MAX(run->end, end);
}

uint32_t story_run(dag *self, story_task task, uint32_t lane_index, uint64_t begin, uint64_t end)
{
    uint32_t index = story_add(self, task);
    story_slice(self, lane_index, SLICE_RUN, index, begin, end);
    return index;
}
