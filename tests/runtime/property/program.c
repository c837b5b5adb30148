#include "program.h"

hd_region box_of(const program *self, const use_plan *use)
{
    return use->region.width == HD_WHOLE ? hd_range(NULL, 0, buffer_at(self, use->buffer)->size)
                                         : use->region;
}

bool list_bytes(const program *self, const use_plan *use, byte_list *bytes)
{
    size_t size = buffer_at(self, use->buffer)->size;
    hd_region box = box_of(self, use);
    bytes->count = 0;
    for (size_t i = 0; i < box.width * box.rows * box.planes; i++) {
        size_t row = i / box.width % box.rows;
        size_t plane = i / box.width / box.rows;
        size_t at = box.offset + plane * box.plane_pitch + row * box.pitch + i % box.width;
        if (at >= size || (i && at <= bytes->at[i - 1]))
            return false;
        bytes->at[bytes->count++] = (uint16_t)at;
    }
    return box.offset <= size;
}

bool uses_overlap(const program *self, const use_plan *a, const use_plan *b)
{
    byte_list first, second;
    if (a->buffer != b->buffer || !list_bytes(self, a, &first) || !list_bytes(self, b, &second))
        return false;
    for (size_t i = 0, j = 0; i < first.count && j < second.count;) {
        if (first.at[i] == second.at[j])
            return true;
        if (first.at[i] < second.at[j])
            i++;
        else
            j++;
    }
    return false;
}

const step *next_declared(const program *self, const step *plan, const step *previous)
{
    if (plan->kind != STEP_REPLAY)
        return previous ? NULL : plan;
    for (int i = previous ? previous->end : plan->index; i < plan->end; i++) {
        if (step_at(self, i)->kind == STEP_TASK)
            return step_at(self, i);
    }
    return NULL;
}

char *program_configuration(const program *self)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "plugin_path = [ \"%s\" ];\nscheduler = %s;\ndevices = (",
                    BUILD_DIR "/tests/runtime/.libs", self->scheduler);
    for (int i = 0; i < self->devices; i++)
        g_string_append_printf(text, "%s { plugin = \"cpu\"; workers = %d; }", i ? "," : "",
                               self->workers_per_device);
    g_string_append(text, self->queued_settings);
    g_string_append_printf(text, " );\nruntime = { seed = %u; deterministic = %s;%s",
                           self->seed % G_MAXINT32, self->deterministic ? "true" : "false",
                           self->spins ? "" : " spin = \"0 s\";");
    if (self->checks_access)
        g_string_append(text, " check_access = true;");
    if (self->window)
        g_string_append_printf(text, " window = %d;", self->window);
    g_string_append(text, " };");
    return g_string_free(text, FALSE);
}

static void describe_use(GString *text, const use_plan *use, bool is_gate)
{
    static const char *const modes[] = {"",        "read",   "write",    "readwrite",
                                        "commute", "reduce", "untracked"};
    const hd_region *box = &use->region;
    g_string_append_printf(text, " %s(b%d", is_gate ? "gate" : modes[use->mode], use->buffer);
    if (box->width != HD_WHOLE)
        g_string_append_printf(text, " at %zu: %zu", box->offset, box->width);
    if (box->width != HD_WHOLE && box->rows != 1)
        g_string_append_printf(text, " x %zu/%zu", box->rows, box->pitch);
    if (box->width != HD_WHOLE && box->planes != 1)
        g_string_append_printf(text, " x %zu/%zu planes", box->planes, box->plane_pitch);
    g_string_append(text, use->mode != HD_REDUCE ? ")" : use->reduction ? " product)" : " sum)");
}

static void describe_task(GString *text, const step *task)
{
    for (int i = 0; i < task->after_count; i++)
        g_string_append_printf(text, " after %d", task->after[i]);
    if (task->cancels != NO_STEP)
        g_string_append_printf(text, " cancels %d", task->cancels);
    if (task->blocks)
        g_string_append_printf(text, " blocks %u", task->blocks);
    if (task->fails_in >= 0)
        g_string_append_printf(text, " fails in block %d", task->fails_in);
    if (task->on_worker >= 0)
        g_string_append_printf(text, " on worker %d", task->on_worker);
    if (task->on_queued)
        g_string_append_printf(text, " on %s", task->on_queued);
    if (task->on_device >= 0)
        g_string_append_printf(text, " on cpu%d", task->on_device);
    if (task->priority)
        g_string_append_printf(text, " priority %d", task->priority);
}

static void describe_place(GString *text, const step *one)
{
    if (one->parent != NO_STEP)
        g_string_append_printf(text, " (in %d.%u)", one->parent, one->block);
    if (is_recorded(one))
        g_string_append_printf(text, " (recorded as %d)", one->origin);
    if (one->scope != NO_STEP)
        g_string_append_printf(text, " (scope %d)", one->scope);
}

static void describe_flags(GString *text, const step *one)
{
    const struct {
        bool is_set;
        const char *name;
    } flags[] = {{one->only_try, "try"},
                 {one->is_held, "held"},
                 {one->clears, "clears"},
                 {one->may_block, "may block"},
                 {one->defers, "defers"},
                 {one->is_misbound, "misbound"},
                 {one->ending == ENDS_BADLY, "its event fails"},
                 {one->ending == ENDS_DROPPED, "its signaller is dropped"}};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (flags[i].is_set)
            g_string_append_printf(text, " (%s)", flags[i].name);
    }
}

char *step_describe(const program *self, int index)
{
    static const char *const kinds[] = {
        "create",        "drop",        "unwrap",        "task",       "replay",      "cancel",
        "acquire",       "try_acquire", "acquire_async", "release",    "wait",        "wait_all",
        "scope",         "scope_wait",  "scope_cancel",  "scope_seal", "scope_close", "suspend",
        "release_early", "touch",       "close"};
    static const char *const buffer_kinds[] = {"wrapped", "zeroed", "unwritten", "scratch"};
    const step *one = step_at(self, index);
    GString *text = g_string_new(NULL);
    for (int above = one->parent; above != NO_STEP; above = step_at(self, above)->parent)
        g_string_append(text, "  ");
    g_string_append_printf(text, "step %d: %s", index, kinds[one->kind]);
    if (one->target != NO_STEP)
        g_string_append_printf(text, " %s%d", one->kind <= STEP_UNWRAP ? "b" : "", one->target);
    if (one->kind == STEP_CREATE)
        g_string_append_printf(text, " %s, %zu bytes",
                               buffer_kinds[buffer_at(self, one->target)->kind],
                               buffer_at(self, one->target)->size);
    if (one->kind == STEP_RELEASE_EARLY)
        g_string_append_printf(text, " operand %d", one->operand);
    if (one->kind == STEP_REPLAY)
        g_string_append_printf(text, " of graph %d on", one->graph);
    for (int i = 0; i < one->bound_count; i++)
        g_string_append_printf(text, " b%d", one->bound[i]);
    for (int i = 0; i < one->use_count; i++)
        describe_use(text, &one->uses[i], i == operand_count(one));
    describe_task(text, one);
    describe_flags(text, one);
    describe_place(text, one);
    return g_string_free(text, FALSE);
}

void program_free(program *self)
{
    g_array_free(self->buffers, TRUE);
    g_array_free(self->steps, TRUE);
    g_free(self);
}
