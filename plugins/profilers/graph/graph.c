/* The `graph` profiler: the executed graph for Graphviz, with the reasons for its edges and its
 * critical path. */
#include "critical.h"
#include "drawing.h"

#include <inttypes.h>

typedef struct graph {
    const hd_host *host;
    const hd_profile_host *profile;
    output file;
    tasks all;
} graph;

static hd_status graph_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    graph *self = g_new(graph, 1);
    *self = (graph){.host = host, .profile = profile};
    hd_status status = output_open(&self->file, host, host->option_text(host, "output"));
    if (status != HD_OK) {
        g_free(self);
        return status;
    }
    tasks_init(&self->all, (size_t)host->option_int(host, "max_tasks"), profile->lane_count + 1);
    *state = self;
    return HD_OK;
}

static hd_status graph_consume(void *state, const hd_profile_event *events, size_t count)
{
    graph *self = state;
    for (size_t i = 0; i < count; i++)
        tasks_add(&self->all, &events[i]);
    return HD_OK;
}

/* NULL if nothing was left out. */
static char *describe_overflow(const tasks *all)
{
    if (!tasks_overflowed(all))
        return NULL;
    return g_strdup_printf("only %u of %" PRIu64 " tasks are drawn, as max_tasks is %zu; times and "
                           "the critical path cover those alone",
                           all->linked->len - 1, all->submitted, all->limit);
}

static hd_status graph_close(void *state)
{
    graph *self = state;
    tasks_link(&self->all);
    critical_mark(&self->all);
    char *notice = describe_overflow(&self->all);
    if (notice)
        self->host->warn(self->host, "'%s' is incomplete: %s", self->file.path, notice);
    drawing_write(&self->all, self->profile, notice, &self->file);
    g_free(notice);

    hd_status status = output_close(&self->file);
    tasks_free(&self->all);
    g_free(self);
    return status;
}

static const hd_option options[] = {
    HD_OPTION("output", HD_OPTION_TEXT, "heddle-graph.dot",
              .help = "the file to write the graph to"),
    HD_OPTION("max_tasks", HD_OPTION_INT, "500",
              .help = "the most tasks to draw, which bounds the memory used", .min = 1,
              .max = 10000000),
};

static const hd_profiler_table slots = {
    .size = sizeof slots,
    .kinds = HD_PROFILE_BIT(HD_PROFILE_TASK) | HD_PROFILE_BIT(HD_PROFILE_EDGE) |
             HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_BLOCK) |
             HD_PROFILE_BIT(HD_PROFILE_FAULT),
    .open = graph_open,
    .close = graph_close,
    .consume = graph_consume,
};

HD_PLUGIN(.kind = "profiler", .name = "graph", .version = PACKAGE_VERSION,
          .summary = "the executed graph for Graphviz, with its hazards and critical path",
          HD_OPTIONS(options), .table = &slots);
