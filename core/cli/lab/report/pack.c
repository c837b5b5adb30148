#include "pack.h"

#include <heddle/heddle.h>

/* LEB128. */
static void put_number(GString *bytes, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(bytes, (char)(number | 0x80));
    g_string_append_c(bytes, (char)number);
}

/* Odd numbers are negative. */
static void put_difference(GString *bytes, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;
    put_number(bytes, difference >> 63 ? (base - value) * 2 - 1 : difference * 2);
}

static void put_text(GString *bytes, const char *text)
{
    put_number(bytes, text ? strlen(text) : 0);
    g_string_append(bytes, text ? text : "");
}

static void put_status_names(GString *bytes)
{
    put_number(bytes, HD_DEVICE_LOST + 1);
    for (hd_status status = HD_OK; status <= HD_DEVICE_LOST; status++)
        put_text(bytes, status == STATUS_CUT_OFF ? "not in the record" : hd_status_name(status));
}

static void put_tasks(GString *bytes, const analysis *self)
{
    const dag *graph = self->graph;
    put_number(bytes, graph->task_count);
    put_number(bytes, graph->task_count ? graph->tasks[graph->task_count].first_predecessor : 0);
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const dag_task *task = &graph->tasks[t];
        const block_run *first = first_run_of(self, t);
        put_difference(bytes, task->id, t ? task[-1].id : 0);
        put_number(bytes, task->kernel);
        put_number(bytes, task->blocks);
        put_difference(bytes, (uint64_t)task->priority, 0);
        put_number(bytes, graph->run->tasks[t].status);
        put_number(bytes, self->tasks[t].run_time);
        put_number(bytes, first ? first->begin - self->tasks[t].ready : 0);
        put_text(bytes, graph->task_names ? graph->task_names[t] : NULL);
        put_number(bytes, task[1].first_predecessor - task->first_predecessor);
        for (uint32_t i = task->first_predecessor; i < task[1].first_predecessor; i++)
            put_number(bytes, t - graph->predecessors[i]);
    }
}

static void put_track(GString *bytes, const GArray *track)
{
    uint64_t begin = 0, subject = 0;
    put_number(bytes, track->len);
    for (guint i = 0; i < track->len; i++) {
        const segment *each = &g_array_index(track, segment, i);
        put_number(bytes, each->state);
        put_number(bytes, each->end - begin);
        begin = each->end;
        if (each->state != STATE_NO_TASK && each->state != STATE_SCHEDULER) {
            put_difference(bytes, each->subject, subject);
            subject = each->subject;
        }
    }
}

GString *pack_run(const analysis *self)
{
    const dag *graph = self->graph;
    const timeline *run = graph->run;
    GString *bytes = g_string_new("");
    put_number(bytes, self->span);
    put_number(bytes, graph->kernels->len);
    for (guint k = 0; k < graph->kernels->len; k++) {
        /* Mended as in the figures, which the page matches by name. */
        g_autofree char *name = g_utf8_make_valid(graph->kernels->pdata[k], -1);
        put_text(bytes, name);
    }
    put_status_names(bytes);
    put_tasks(bytes, self);
    put_number(bytes, self->critical_tasks->len);
    for (guint i = 0; i < self->critical_tasks->len; i++)
        put_number(bytes, g_array_index(self->critical_tasks, uint32_t, i));
    put_track(bytes, self->critical_track);
    put_number(bytes, run->lane_count);
    for (uint32_t i = 0; i < run->lane_count; i++) {
        put_text(bytes, run->lanes[i].info.device_name);
        put_text(bytes, run->lanes[i].info.engine);
        put_number(bytes, self->lane_workers[i]);
        put_track(bytes, self->tracks[i]);
    }
    return bytes;
}
