/* Finds the rank of a task that uses owned bytes, and surrounds the task with transfers. */
#include "step.h"

#include "error.h"
#include "graph.h"
#include "scope.h"
#include "spoil.h"

static bool mode_changes(uint32_t mode)
{
    return mode_writes(mode) || mode_is_grouped(mode);
}

static bool use_is_sound(const domain *top, const hd_use *one, const hd_scope *scope)
{
    if (one->mode == HD_REDUCE && (!one->reducer || one->reducer->init->runtime != top->runtime))
        return false;
    return (one->mode == HD_READ || one->mode == HD_UNTRACKED || mode_changes(one->mode)) &&
           region_is_sound(top, &one->region, scope);
}

/* A task that is malformed goes the usual way, to be refused on every rank in the usual words. */
static bool concerns_owners(domain *top, const hd_task_desc *desc)
{
    bool has_owners = false;
    for (size_t i = 0; i < desc->use_count; i++) {
        if (!use_is_sound(top, &desc->uses[i], desc->scope))
            return false;
        has_owners |= desc->uses[i].region.buffer->estate != NULL;
    }
    return has_owners && (!desc->scope || scope_admit(desc->scope, top, false) == HD_OK);
}

static hd_status each_use(step *self, const hd_task_desc *desc, parcel_action act)
{
    hd_status status = HD_OK;
    for (self->index = 0; self->index < desc->use_count && !status; self->index++) {
        self->mode = desc->uses[self->index].mode;
        self->version = 0;
        status = step_each(self, &desc->uses[self->index].region, act);
    }
    return status;
}

static hd_status check_and_choose_rank(parcel *one, void *context)
{
    step *self = context;
    if (one->custody && self->mode == HD_UNTRACKED) {
        AUTO_WORDS char *where = buffer_describe(self->buffer, &one->shape);
        return error_set(
            HD_INVALID,
            "use %zu is untracked, so nothing could keep %s, which rank %u owns, up to "
            "date",
            self->index, where, one->custody->owner);
    }
    if (one->custody && mode_changes(self->mode) &&
        (self->rank == HD_EVERY_RANK ||
         (self->index == self->deciding_use && one->shape.offset < self->deciding_byte))) {
        self->rank = one->custody->owner;
        self->deciding_use = self->index;
        self->deciding_byte = one->shape.offset;
    }
    return self->mode == HD_WRITE || self->mode == HD_UNTRACKED ? HD_OK
                                                                : step_check_read(one, self);
}

static hd_status fetch_input(parcel *one, void *context)
{
    const step *self = context;
    return self->mode == HD_WRITE ? HD_OK : step_fetch(one, context);
}

static hd_status deliver_output(parcel *one, void *context)
{
    step *self = context;
    if (!mode_changes(self->mode))
        return HD_OK;
    if (!one->custody)
        return step_transfer(self, &one->shape, self->rank, HD_EVERY_RANK, NULL);
    estate *map = self->buffer->estate;
    uint32_t owner = one->custody->owner;
    if (!self->version)
        self->version = step_new_version(self);
    one->version = self->version;
    hd_status status = one->custody->copy_count ? estate_give(map, one, owner) : HD_OK;
    if (status || owner == self->rank || (status = estate_share(map, one, self->rank)))
        return status;
    return step_transfer(self, &one->shape, self->rank, owner, NULL);
}

/* The other ranks count on the outputs of a task that this one has refused. So one that fails at
 * once, with this thread's error, takes its place. */
static hd_status submit_stand_in(const step *self, const hd_task_desc *desc, hd_task *handle)
{
    hd_status code = failure_code_for_task(hd_last_error()->code);
    name_refused(desc->kernel->name, NULL, 0);
    AUTO_WORDS char *words = words_copy(hd_last_error()->message);
    hd_use *outputs = malloc(desc->use_count * sizeof *outputs);
    hd_task_desc failing = {.kernel = runtime_own_kernel(self->top->runtime, "stand-in"),
                            .uses = outputs,
                            .scope = desc->scope};
    if (!outputs || !failing.kernel) {
        free(outputs);
        return error_no_memory("a task");
    }
    for (size_t i = 0; i < desc->use_count; i++) {
        if (mode_changes(desc->uses[i].mode))
            outputs[failing.use_count++] = hd_write(desc->uses[i].region);
    }
    request extra = {.file = self->file, .line = self->line, .traits = TRAIT_BARE};
    task *added;
    hd_status status = domain_prepare(self->top, &failing, &extra, &added);
    free(outputs);
    if (status)
        return status;
    task_fail(added, code, NULL, words);
    give_handle(added, handle);
    domain_launch(self->top, added);
    return HD_OK;
}

/* Sets `*is_here` if the task itself was submitted. */
static hd_status carry_out(step *self, const hd_task_desc *desc, const request *extra,
                           hd_task *handle, bool *is_here)
{
    step_note(self, (uint64_t)g_str_hash(desc->kernel->name) << 1 | (handle != NULL));
    for (size_t i = 0; i < desc->use_count; i++) {
        step_note(self, desc->uses[i].mode);
        step_note_region(self, &desc->uses[i].region);
    }
    hd_status status = each_use(self, desc, fetch_input);
    bool is_everywhere = self->rank == HD_EVERY_RANK;
    if (!status && (is_everywhere || self->rank == self->ranks->rank)) {
        *is_here = domain_submit(self->top, desc, extra, handle) == HD_OK;
        status = *is_here ? HD_OK : submit_stand_in(self, desc, handle);
    }
    if (status || is_everywhere || (status = each_use(self, desc, deliver_output)) || !handle)
        return status;
    return step_transfer(self, NULL, self->rank, HD_EVERY_RANK, handle);
}

static hd_status place(step *self, const hd_task_desc *desc, const request *extra, hd_task *handle)
{
    hd_status status = each_use(self, desc, check_and_choose_rank);
    if (status)
        return status;
    bool is_here = false;
    status = step_end(self, carry_out(self, desc, extra, handle, &is_here));
    /* A replay's caller takes success to mean that a task has its reference to the graph. */
    if ((extra->traits & TRAIT_REPLAY) && is_here != !status) {
        hd_graph *replayed;
        memcpy((void *)&replayed, desc->args, sizeof(hd_graph *));
        if (is_here)
            graph_ref(replayed);
        else
            graph_unref(replayed);
    }
    return status;
}

static hd_status refuse_if_owned(parcel *one, void *context)
{
    const step *self = context;
    if (!one->custody)
        return HD_OK;
    AUTO_WORDS char *where = buffer_describe(self->buffer, &one->shape);
    return error_set(HD_INVALID, "rank %u owns %s, which rules out exchanges", one->custody->owner,
                     where);
}

hd_status owners_submit(domain *top, const hd_task_desc *desc, const request *extra,
                        hd_task *handle)
{
    step self = {top, top->runtime->ranks, extra->file, extra->line, .rank = HD_EVERY_RANK};
    bool has_owners = concerns_owners(top, desc);
    if (has_owners && !extra->exchanges)
        return place(&self, desc, extra, handle);
    hd_status status = HD_OK;
    for (size_t i = 0; has_owners && i < desc->use_count && !status; i++)
        status = step_peek(&self, &desc->uses[i].region, refuse_if_owned);
    return status ? status : domain_submit(top, desc, extra, handle);
}
