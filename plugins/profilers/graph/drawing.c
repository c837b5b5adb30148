/* A parent is a cluster that runs from its own node, t7, down to an unseen one, end7. Its edges
 * meet those two, and unseen edges hold its children between them. */
#include "drawing.h"

#include "labels.h"

#include <inttypes.h>

#define CRITICAL_PEN "color=\"#0b57d0\", penwidth=3"

enum {
    FLUSH_BYTES = 1 << 16
};

typedef struct drawing {
    const tasks *all;
    const hd_profile_host *profile;
    output *file;
    GString *text;
} drawing;

static void flush_above(const drawing *self, size_t size)
{
    if (self->text->len <= size)
        return;
    output_write(self->file, self->text->str, self->text->len);
    g_string_truncate(self->text, 0);
}

static void draw_heading(const drawing *self, const char *notice)
{
    GString *text = self->text;
    uint64_t busy = 0;
    for (guint i = 1; i < self->all->linked->len; i++)
        busy += ((const task *)self->all->linked->pdata[i])->busy;

    if (notice)
        g_string_append_printf(text, "// Incomplete: %s\n", notice);
    g_string_append(text, "digraph heddle {\nlabel=\"");
    if (notice)
        g_string_append_printf(text, "INCOMPLETE: %s\\n", notice);
    g_string_append_printf(text, "tasks: %u, run time: ", self->all->linked->len - 1);
    label_time(text, busy);
    label_time(g_string_append(text, ", critical path (thick, blue): "), self->all->top.length);
    g_string_append(text, "\";\n"
                          "graph [labelloc=t, compound=true, fontname=Helvetica, ranksep=0.3];\n"
                          "node [shape=box, style=filled, fillcolor=white, fontname=Helvetica, "
                          "fontsize=11];\n"
                          "edge [color=gray40, fontname=Helvetica, fontsize=9];\n");
}

typedef struct look {
    const char *name, *attributes;
} look;

static look look_of(const task *one)
{
    static const char *const faults[OUTCOME_COUNT] = {
        [OUTCOME_FAILED] = ", fillcolor=\"#f4a6a0\"",
        [OUTCOME_SKIPPED] = ", fillcolor=\"#fde3b0\", style=\"filled,dashed\"",
        [OUTCOME_CANCELLED] = ", fillcolor=\"#dcc8f0\", style=\"filled,dashed\"",
        [OUTCOME_ELIDED] = ", fillcolor=gray88, style=\"filled,dotted\""};
    if (one->has_fault)
        return (look){outcome_name(one->fault), faults[one->fault]};
    return one->ran ? (look){"ran", ""} : (look){"no-run", ", shape=ellipse"};
}

static void draw_node(const drawing *self, const task *one)
{
    look chosen = look_of(one);
    g_string_append_printf(self->text, "t%" PRIu64 " [label=\"", one->id);
    label_task(self->text, self->profile, one);
    g_string_append_printf(self->text, "\", class=\"%s%s\"%s%s];\n", chosen.name,
                           one->critical ? " critical" : "", chosen.attributes,
                           one->critical ? ", " CRITICAL_PEN : "");
    flush_above(self, FLUSH_BYTES);
}

static void open_cluster(const drawing *self, const task *parent)
{
    g_string_append_printf(self->text,
                           "subgraph cluster_%" PRIu64 " {\n"
                           "graph [label=\"\", style=\"rounded,filled\", fillcolor=\"#0000000a\", "
                           "%s];\n"
                           "end%" PRIu64 " [shape=point, style=invis];\n",
                           parent->id, parent->critical ? CRITICAL_PEN : "color=gray40, penwidth=1",
                           parent->id);
}

static void draw_nodes(const drawing *self)
{
    const task *top = &self->all->top;
    for (const task *one = top->first_child; one;) {
        if (one->first_child)
            open_cluster(self, one);
        draw_node(self, one);
        if (one->first_child) {
            one = one->first_child;
            continue;
        }
        for (; !one->next_sibling && one->parent != top; one = one->parent)
            g_string_append(self->text, "}\n");
        one = one->next_sibling;
    }
}

static const char *exit_of(const task *one)
{
    return one->first_child ? "end" : "t";
}

static void draw_edge(const drawing *self, const task *to, const edge *link)
{
    GString *text = self->text;
    const task *from = tasks_find(self->all, link->predecessor);
    g_string_append_printf(text, "%s%" PRIu64 " -> t%" PRIu64 " [label=\"", exit_of(from), from->id,
                           to->id);
    label_edge(text, self->profile, from, to, link->hazards);
    g_string_append_c(text, '"');
    if (from->first_child)
        g_string_append_printf(text, ", ltail=cluster_%" PRIu64, from->id);
    if (to->first_child)
        g_string_append_printf(text, ", lhead=cluster_%" PRIu64, to->id);
    if (link->hazards == UINT32_C(1) << HD_HAZARD_AFTER)
        g_string_append(text, ", style=dashed");
    if (to->critical && to->previous == from)
        g_string_append(text, ", class=\"critical\", weight=4, " CRITICAL_PEN);
    g_string_append(text, "];\n");
    flush_above(self, FLUSH_BYTES);
}

static void hold_in_cluster(const drawing *self, const task *child)
{
    uint64_t parent = child->parent->id;
    if (!child->edges->len)
        g_string_append_printf(self->text, "t%" PRIu64 " -> t%" PRIu64 " [style=invis];\n", parent,
                               child->id);
    if (!child->has_successor)
        g_string_append_printf(self->text, "%s%" PRIu64 " -> end%" PRIu64 " [style=invis];\n",
                               exit_of(child), child->id, parent);
}

static void draw_edges(const drawing *self)
{
    for (guint i = 1; i < self->all->linked->len; i++) {
        const task *one = self->all->linked->pdata[i];
        for (guint j = 0; j < one->edges->len; j++)
            draw_edge(self, one, &g_array_index(one->edges, edge, j));
        if (one->parent != &self->all->top)
            hold_in_cluster(self, one);
    }
}

void drawing_write(const tasks *all, const hd_profile_host *profile, const char *notice,
                   output *file)
{
    drawing self = {all, profile, file, g_string_new(NULL)};
    draw_heading(&self, notice);
    draw_nodes(&self);
    draw_edges(&self);
    g_string_append(self.text, "}\n");
    flush_above(&self, 0);
    g_string_free(self.text, TRUE);
}
