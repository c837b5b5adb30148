#include "timeline.h"

#include "common/hazard.h"
#include "common/lanes.h"
#include "common/outcome.h"
#include "common/text.h"
#include "graph.h"
#include "writer.h"

#include <glib.h>
#include <heddle-plugin/device.h>

/* Viewers group lanes by process. Each queued device gets one, after this. */
enum {
    HOST_GROUP = 1
};

typedef const char *name_lookup(const hd_profile_host *profile, uint32_t index);

/* Escaped names, each looked up when it is first needed. */
typedef struct names {
    name_lookup *look_up;
    GPtrArray *known;
} names;

typedef struct timeline {
    const hd_profile_host *profile;
    names kernels, phases;
    uint32_t *groups;      /* by lane */
    GArray *program_lanes; /* of uint64_t: when each is free again */
    placement current;     /* the run whose arrows are being written */
    uint64_t arrow_count;
    uint64_t latest; /* the end of the latest run written */
    graph tasks;
    writer out;
} timeline;

static const char *name_of(const timeline *self, const names *list, uint32_t index)
{
    if (index >= list->known->len)
        g_ptr_array_set_size(list->known, (int)index + 1);
    if (!list->known->pdata[index])
        list->known->pdata[index] = text_escape(list->look_up(self->profile, index));
    return list->known->pdata[index];
}

/* Leaves the object open. Viewers take thread 0 for the idle task, so lanes count from 1. */
__attribute__((always_inline)) static inline void
begin_event(timeline *self, const char *fields, const char *name, size_t lane, uint64_t time)
{
    writer *out = &self->out;
    put_text(out, ",\n{");
    put_text(out, fields);
    put_text(out, ",\"name\":\"");
    put_text(out, name);
    put_text(out, "\",\"pid\":");
    put_number(out, lane < self->profile->lane_count ? self->groups[lane] : HOST_GROUP);
    put_text(out, ",\"tid\":");
    put_number(out, lane + 1);
    put_text(out, ",\"ts\":");
    put_microseconds(out, time);
}

/* Ends the object with one argument. */
__attribute__((always_inline)) static inline void end_with(writer *out, const char *key,
                                                           uint64_t value)
{
    put_text(out, ",\"args\":{\"");
    put_text(out, key);
    put_text(out, "\":");
    put_number(out, value);
    put_text(out, "}}");
}

static void put_escaped(writer *out, const char *text)
{
    char *escaped = text_escape(text);
    put_text(out, escaped);
    g_free(escaped);
}

/* Names a lane or its group, and gives it its place in the order. */
static void write_label(timeline *self, const char *name_key, const char *order_key, size_t lane,
                        const char *name)
{
    begin_event(self, "\"ph\":\"M\"", name_key, lane, 0);
    put_text(&self->out, ",\"args\":{\"name\":\"");
    put_escaped(&self->out, name);
    put_text(&self->out, "\"}}");
    begin_event(self, "\"ph\":\"M\"", order_key, lane, 0);
    end_with(&self->out, "sort_index", lane + 1);
}

/* Takes `name`. */
static void write_lane(timeline *self, size_t lane, char *name)
{
    write_label(self, "thread_name", "thread_sort_index", lane, name);
    g_free(name);
}

static size_t add_program_lane(timeline *self)
{
    guint number = self->program_lanes->len + 1;
    g_array_set_size(self->program_lanes, number);
    write_lane(self, self->profile->lane_count + number - 1,
               number == 1 ? g_strdup("program") : g_strdup_printf("program %u", number));
    return number - 1;
}

/* Viewers drop slices that overlap on a lane, as those of the program's threads may. */
static size_t free_program_lane(timeline *self, uint64_t begin, uint64_t end)
{
    GArray *lanes = self->program_lanes;
    size_t index = 0;
    while (index < lanes->len && g_array_index(lanes, uint64_t, index) > begin)
        index++;
    if (index == lanes->len)
        index = add_program_lane(self);
    g_array_index(lanes, uint64_t, index) = end;
    return self->profile->lane_count + index;
}

static void write_header(timeline *self)
{
    put_text(&self->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                         "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,"
                         "\"args\":{\"name\":\"Heddle, scheduler ");
    put_escaped(&self->out, self->profile->scheduler);
    put_text(&self->out, "\"}}");
    for (size_t i = 0; i < self->profile->lane_count; i++) {
        const hd_worker_info *lane = self->profile->lanes[i];
        lane_role role = lane_role_of(self->profile, i);
        self->groups[i] = role == LANE_HOST_ENGINE ? HOST_GROUP : HOST_GROUP + 1 + lane->device;
        if (role == LANE_DRIVER)
            write_label(self, "process_name", "process_sort_index", i, lane->device_name);
        write_lane(self, i, lane_label(self->profile, i));
    }
    add_program_lane(self);
}

/* An arrow's end binds to the slice around its time. The middle cannot be taken for a neighbour. */
__attribute__((always_inline)) static inline void
write_arrow_end(timeline *self, const char *fields, const char *name, const placement *run)
{
    begin_event(self, fields, name, run->lane, run->begin + (run->end - run->begin) / 2);
    put_text(&self->out, ",\"id\":");
    put_number(&self->out, self->arrow_count);
    put_text(&self->out, "}");
}

/* Viewers need arrows to point forwards, even from a task that gave up a region early. */
static placement arrow_start(const placement *first, const placement *last, uint64_t before)
{
    placement start = last->begin < before || !first->ran ? *last : *first;
    start.end = MAX(start.begin, MIN(start.end, before));
    return start;
}

static void write_arrow(void *context, const placement *first, const placement *last,
                        uint32_t hazard)
{
    timeline *self = context;
    const char *name = hazard_name(hazard);
    placement start = arrow_start(first, last, self->current.begin);
    self->arrow_count++;
    write_arrow_end(self, "\"ph\":\"s\",\"cat\":\"edge\"", name, &start);
    write_arrow_end(self, "\"ph\":\"f\",\"bp\":\"e\",\"cat\":\"edge\"", name, &self->current);
}

static void end_with_launch(timeline *self, uint64_t task)
{
    launch_note launch = graph_launch(&self->tasks, task);
    put_text(&self->out, ",\"args\":{\"task\":");
    put_number(&self->out, task);
    put_text(&self->out, ",\"way\":\"");
    put_text(&self->out, way_name(launch.way));
    put_text(&self->out, launch.chained ? "\",\"chained\":true}}" : "\",\"chained\":false}}");
}

static void write_run(timeline *self, const hd_profile_event *event)
{
    bool is_task = event->kind == HD_PROFILE_RUN;
    begin_event(self, is_task ? "\"ph\":\"X\",\"cat\":\"task\"" : "\"ph\":\"X\",\"cat\":\"block\"",
                name_of(self, &self->kernels, event->detail), event->lane, event->run.begin);
    put_text(&self->out, ",\"dur\":");
    put_microseconds(&self->out, event->run.end - event->run.begin);
    if (event->lane < self->profile->worker_count)
        end_with(&self->out, "task", event->run.task);
    else
        end_with_launch(self, event->run.task);
    self->latest = event->run.end;

    if (is_task && self->tasks.link_count) {
        self->current = (placement){event->run.begin, event->run.end, event->lane, true};
        graph_visit_predecessors(&self->tasks, event->run.task, write_arrow, self);
    }
}

static void write_copy(timeline *self, const hd_profile_event *event)
{
    begin_event(self, "\"ph\":\"X\",\"cat\":\"copy\"",
                event->detail == HD_QUEUE_IN ? "copy in" : "copy out", event->lane,
                event->copy.begin);
    put_text(&self->out, ",\"dur\":");
    put_microseconds(&self->out, event->copy.end - event->copy.begin);
    end_with(&self->out, "bytes", event->copy.bytes);
}

static void write_phase(timeline *self, const hd_profile_event *event)
{
    size_t lane = event->lane;
    if (lane == self->profile->lane_count)
        lane = free_program_lane(self, event->phase.begin, event->phase.end);
    begin_event(self, "\"ph\":\"X\",\"cat\":\"runtime\"",
                name_of(self, &self->phases, event->detail), lane, event->phase.begin);
    put_text(&self->out, ",\"dur\":");
    put_microseconds(&self->out, event->phase.end - event->phase.begin);
    if (event->phase.count)
        end_with(&self->out,
                 event->detail == HD_PHASE_BULK_RELEASE ? "buffers"
                 : event->detail == HD_PHASE_FETCH      ? "task"
                                                        : "tasks",
                 event->phase.count);
    else
        put_text(&self->out, "}");
}

static void write_counter(timeline *self, const char *name, uint64_t time, uint64_t value)
{
    begin_event(self, "\"ph\":\"C\"", name, self->profile->lane_count, time);
    end_with(&self->out, "tasks", value);
}

/* A fault has no time of its own. It is marked where its cause ended, if that ran. */
static void write_fault(timeline *self, const hd_profile_event *event)
{
    placement cause = graph_last_run(&self->tasks, event->fault.cause);
    writer *out = &self->out;
    begin_event(self, "\"ph\":\"i\",\"s\":\"t\",\"cat\":\"fault\"", outcome_name(outcome_of(event)),
                cause.ran ? cause.lane : event->lane, cause.ran ? cause.end : self->latest);
    put_text(out, ",\"args\":{\"kernel\":\"");
    put_text(out, name_of(self, &self->kernels, event->detail));
    put_text(out, "\",\"task\":");
    put_number(out, event->fault.task);
    put_text(out, ",\"cause\":");
    put_number(out, event->fault.cause);
    put_text(out, ",\"status\":");
    put_number(out, event->fault.status);
    put_text(out, "}}");
}

static void write_event(void *context, const hd_profile_event *event)
{
    timeline *self = context;
    switch (event->kind) {
    case HD_PROFILE_RUN:
    case HD_PROFILE_BLOCK:
        write_run(self, event);
        break;
    case HD_PROFILE_PHASE:
        write_phase(self, event);
        break;
    case HD_PROFILE_COPY:
        write_copy(self, event);
        break;
    case HD_PROFILE_QUEUE:
        write_counter(self, "ready", event->queue.time, event->queue.ready);
        write_counter(self, "in flight", event->queue.time, event->queue.in_flight);
        break;
    case HD_PROFILE_FAULT:
        write_fault(self, event);
        break;
    default:
        break;
    }
}

int timeline_write(spool *events, const hd_profile_host *profile, output *file)
{
    timeline *self = g_new0(timeline, 1);
    self->profile = profile;
    self->kernels = (names){profile->kernel_name, g_ptr_array_new_with_free_func(g_free)};
    self->phases = (names){profile->phase_name, g_ptr_array_new_with_free_func(g_free)};
    self->groups = g_new(uint32_t, profile->lane_count);
    self->program_lanes = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    self->out.file = file;
    graph_init(&self->tasks, spool_most_events(events));

    spool_replay(events, graph_add, &self->tasks);
    write_header(self);
    spool_replay(events, write_event, self);
    put_text(&self->out, "\n]}\n");
    writer_flush(&self->out);

    int error = events->file.error ? events->file.error : graph_error(&self->tasks);
    graph_free(&self->tasks);
    g_array_unref(self->program_lanes);
    g_free(self->groups);
    g_ptr_array_unref(self->phases.known);
    g_ptr_array_unref(self->kernels.known);
    g_free(self);
    return error;
}
