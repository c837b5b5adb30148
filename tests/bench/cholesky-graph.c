/* Writes the graph of the `cholesky` example for any size, without running it:
 *
 *   cholesky-graph TILES TILE FILE
 *
 * The matrix has TILES by TILES tiles of TILE by TILE doubles. Durations are those of a model core.
 * FILE is a WfFormat workflow if it ends in .json, and otherwise the record of a simulated run on
 * one such core. */
#include "must.h"

#include <glib.h>
#include <heddle-plugin/profiler.h>
#include <heddle/tools.h>
#include <stdio.h>

enum {
    POTRF,
    TRSM,
    SYRK,
    GEMM
};

/* The shipped GPU nodes assume the same 50 GFLOP/s of matrix product. */
static const struct {
    const char *name;
    double flops_per_cube, gflops;
} kernels[] = {
    {"hd.potrf", 1.0 / 3, 35}, {"hd.trsm", 1, 42}, {"hd.syrk", 1, 45}, {"hd.gemm", 2, 50}};

typedef struct step {
    uint32_t id, kernel, priority;
    uint32_t tile_count;
    uint32_t tiles[3];   /* it updates the first and reads the others */
    uint32_t writers[3]; /* the last of each, or 0 */
    uint64_t duration;
} step;

typedef struct walk walk;
struct walk {
    uint32_t tiles, tile;
    void (*visit)(walk *self, const step *next);
    uint32_t steps, *writers;
    FILE *file;
    const hd_profiler_table *profiler;
    void *state;
    GArray *events[2]; /* of the worker's lane and the program's */
    uint64_t now;
};

static uint32_t tile_at(uint32_t row, uint32_t column)
{
    return row * (row + 1) / 2 + column;
}

static uint64_t tile_bytes(const walk *self)
{
    return (uint64_t)self->tile * self->tile * sizeof(double);
}

static void add(walk *self, uint32_t kernel, uint32_t row, uint32_t column, uint32_t k)
{
    double cube = (double)self->tile * self->tile * self->tile;
    step next = {.id = ++self->steps,
                 .kernel = kernel,
                 .priority = 2 * (self->tiles - column) + (row == column),
                 .tile_count = kernel == POTRF  ? 1
                               : kernel == GEMM ? 3
                                                : 2,
                 .tiles = {tile_at(row, column), tile_at(column, k), tile_at(row, k)},
                 .duration =
                     (uint64_t)(kernels[kernel].flops_per_cube * cube / kernels[kernel].gflops)};
    for (uint32_t i = 0; i < next.tile_count; i++)
        next.writers[i] = self->writers[next.tiles[i]];
    self->writers[next.tiles[0]] = next.id;
    self->visit(self, &next);
}

static void visit_all(walk *self, void (*visit)(walk *self, const step *next))
{
    self->visit = visit;
    self->steps = 0;
    self->writers = g_new0(uint32_t, tile_at(self->tiles, 0));
    for (uint32_t k = 0; k < self->tiles; k++)
        for (uint32_t j = k; j < self->tiles; j++)
            for (uint32_t i = j; i < self->tiles; i++)
                add(self, j == k ? (i == j ? POTRF : TRSM) : (i == j ? SYRK : GEMM), i, j, k);
    g_free(self->writers);
}

/* As a workflow */

static void specify(walk *self, const step *next)
{
    g_autoptr(GString) parents = g_string_new("");
    g_autoptr(GString) inputs = g_string_new("");
    for (uint32_t i = 0; i < next->tile_count; i++) {
        if (next->writers[i])
            g_string_append_printf(parents, "%s\"%u\"", parents->len ? "," : "", next->writers[i]);
        g_string_append_printf(inputs, "%s\"%u\"", i ? "," : "", next->tiles[i]);
    }
    (void)fprintf(self->file,
                  "%s\n{\"id\":\"%u\",\"name\":\"%s\",\"parents\":[%s],\"inputFiles\":[%s],"
                  "\"outputFiles\":[\"%u\"]}",
                  next->id > 1 ? "," : "", next->id, kernels[next->kernel].name, parents->str,
                  inputs->str, next->tiles[0]);
}

static void give_time(walk *self, const step *next)
{
    (void)fprintf(self->file, "%s\n{\"id\":\"%u\",\"runtimeInSeconds\":%.9f,\"priority\":%u}",
                  next->id > 1 ? "," : "", next->id, (double)next->duration / 1e9, next->priority);
}

static bool write_workflow(walk *self, const char *path)
{
    FILE *file = self->file = fopen(path, "w");
    if (!file)
        return false;
    (void)fputs("{\"name\":\"cholesky\",\"schemaVersion\":\"1.5\",\"workflow\":{\"specification\":{"
                "\"tasks\":[",
                file);
    visit_all(self, specify);
    (void)fputs("],\"files\":[", file);
    for (uint32_t i = 0; i < tile_at(self->tiles, 0); i++)
        (void)fprintf(file, "%s\n{\"id\":\"%u\",\"sizeInBytes\":%llu}", i ? "," : "", i,
                      (unsigned long long)tile_bytes(self));
    (void)fputs("]},\"execution\":{\"tasks\":[", file);
    visit_all(self, give_time);
    (void)fputs("]}}}\n", file);
    return fclose(file) == 0;
}

/* As a record */

static void deliver(walk *self)
{
    for (int lane = 1; lane >= 0; lane--) {
        GArray *events = self->events[lane];
        must(self->profiler->consume(self->state, (void *)events->data, events->len));
        g_array_set_size(events, 0);
    }
}

static void emit(walk *self, hd_profile_kind kind, uint32_t detail, const uint64_t fields[3])
{
    hd_profile_event event = {(uint16_t)kind, kind != HD_PROFILE_RUN, detail,
                              .run = {fields[0], fields[1], fields[2]}};
    g_array_append_val(self->events[event.lane], event);
}

static void profile(walk *self, const step *next)
{
    emit(self, HD_PROFILE_TASK, next->kernel, (uint64_t[]){next->id, 0, next->priority});
    for (uint32_t i = 0; i < next->tile_count; i++)
        emit(self, HD_PROFILE_USE, i ? HD_READ : HD_READWRITE,
             (uint64_t[]){1, next->tiles[i] * tile_bytes(self), tile_bytes(self)});
    emit(self, HD_PROFILE_TERMS, 1, (uint64_t[]){0, 1, HD_NO_WORKER});
    for (uint32_t i = 0; i < next->tile_count; i++)
        if (next->writers[i])
            emit(self, HD_PROFILE_EDGE, HD_HAZARD_READ_AFTER_WRITE,
                 (uint64_t[]){next->id, next->writers[i], 0});
    emit(self, HD_PROFILE_RUN, next->kernel,
         (uint64_t[]){next->id, self->now, self->now + next->duration});
    self->now += next->duration;
    if (next->id % 1024 == 0)
        deliver(self);
}

static const char *kernel_name(G_GNUC_UNUSED const hd_profile_host *host, uint32_t kernel)
{
    return kernels[kernel].name;
}

static const char *buffer_name(G_GNUC_UNUSED const hd_profile_host *host,
                               G_GNUC_UNUSED uint64_t buffer)
{
    return "matrix";
}

static hd_host *load_recorder(walk *self, const char *path)
{
    g_autofree char *quoted = g_shell_quote(path);
    g_autofree char *overrides = g_strconcat("profilers=record record.output=", quoted, NULL);
    hd_config *config;
    hd_catalog *catalog;
    const hd_plugin_file *file;
    const hd_plugin *plugin;
    hd_host *host;
    must(hd_config_parse("", NULL, &config));
    must(hd_config_override(config, overrides));
    must(hd_catalog_create(config, &catalog));
    must(hd_catalog_find(catalog, "profiler", "record", &file));
    must(hd_plugin_load(file->path, &plugin));
    must(hd_host_create(config, plugin, &host));
    self->profiler = plugin->table;
    hd_catalog_free(catalog);
    hd_config_free(config);
    return host;
}

static void write_record(walk *self, const char *path)
{
    const hd_worker_info core = {sizeof core, "cpu0", "cpu", "core", 0, -1, -1, -1, 0};
    const hd_profile_host services = {.size = sizeof services,
                                      .lane_count = 1,
                                      .lanes = (const hd_worker_info *[]){&core},
                                      .worker_count = 1,
                                      .scheduler = "none",
                                      .kernel_name = kernel_name,
                                      .buffer_name = buffer_name,
                                      .simulated_machine = "1 equal worker"};
    hd_host *host = load_recorder(self, path);
    must(self->profiler->open(host, &services, &self->state));
    for (int lane = 0; lane < 2; lane++)
        self->events[lane] = g_array_new(FALSE, FALSE, sizeof(hd_profile_event));
    visit_all(self, profile);
    deliver(self);
    must(self->profiler->close(self->state));
    for (int lane = 0; lane < 2; lane++)
        g_array_unref(self->events[lane]);
    hd_host_free(host);
}

int main(int argc, char **argv)
{
    guint64 tiles = 0;
    guint64 tile = 0;
    if (argc != 4 || !g_ascii_string_to_unsigned(argv[1], 10, 1, 1000, &tiles, NULL) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, 65536, &tile, NULL)) {
        (void)fputs("usage: cholesky-graph TILES TILE FILE\n", stderr);
        return 2;
    }
    walk self = {.tiles = (uint32_t)tiles, .tile = (uint32_t)tile};
    if (!g_str_has_suffix(argv[3], ".json")) {
        write_record(&self, argv[3]);
    } else if (!write_workflow(&self, argv[3])) {
        perror(argv[3]);
        return 1;
    }
    return 0;
}
