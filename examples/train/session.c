#include "session.h"

#include "../common/memory_limit.h"
#include "../common/together.h"
#include "draft.h"
#include "export.h"

#include <heddle/tools.h>

#include <stdlib.h>

#define GIB (1024.0 * 1024 * 1024)

static outcome agree(hd_runtime *runtime, outcome own)
{
    if (own != FINE && !is_leader(runtime))
        complain((place){0}, "stopping, since rank %u cannot go on", hd_rank(runtime));
    return ranks_agree(runtime, own);
}

static outcome check_destination(const request *wanted, const char *option, const char *path)
{
    const char *text_path = wanted->text_path;
    if (!path)
        return FINE;
    if (!*path || strcmp(path, "-") == 0)
        return bad_input((place){0}, "%s needs the name of a file", option);
    if (is_same_file(path, text_path && strcmp(text_path, "-") == 0 ? "/dev/stdin" : text_path))
        return bad_input((place){.name = path}, "%s would overwrite the text", option);
    return draft_check_path(path);
}

static outcome check_destinations(const request *wanted)
{
    if (check_destination(wanted, "--checkpoint", wanted->checkpoint_path) != FINE ||
        check_destination(wanted, "--output", wanted->output_path) != FINE)
        return BAD_INPUT;
    if (is_same_file(wanted->output_path, wanted->checkpoint_path))
        return bad_input((place){.name = wanted->output_path},
                         "--output would overwrite the checkpoint");
    if (wanted->output_path && !export_may_replace(wanted->output_path))
        return bad_input((place){.name = wanted->output_path},
                         "--output replaces only a model, and this is none; remove it first, or "
                         "choose another name");
    return FINE;
}

static outcome draw_up_orders(session *self)
{
    const request *wanted = self->wanted;
    const char *path = wanted->checkpoint_path;
    size_t ranks = hd_rank_count(self->runtime);
    orders *made = &self->agreed;
    *made = (orders){wanted->plan, .checkpoint_every = path ? wanted->checkpoint_every : 0};
    outcome result = corpus_read(&self->data, wanted->text_path);
    if (result == FINE)
        result = check_destinations(wanted);
    if (result == FINE && path)
        result = checkpoint_open(path, &self->data, ranks, &made->plan, &self->checkpoint,
                                 &made->resumed_steps);
    made->resumes = self->checkpoint != NULL;
    if (result == FINE && made->resumed_steps > wanted->steps)
        result = bad_input((place){.name = path},
                           "the checkpoint is at step %zu, past --steps %zu, which counts from the "
                           "start of training",
                           made->resumed_steps, wanted->steps);
    if (result == FINE)
        result = recipe_complete(&made->plan, ranks);
    if (result == FINE)
        result = corpus_check_length(&self->data, made->plan.context);
    if (result == FINE)
        text_warn_unless_utf8(&self->data.bytes, self->data.source);
    return result;
}

/* What must be alike on all ranks. */
typedef struct terms {
    recipe plan;
    size_t steps;
    char digest[DIGEST_LENGTH + 1];
} terms;

static outcome check_option(uint32_t rank, const char *option, double own, double leaders)
{
    if (own == leaders)
        return FINE;
    return bad_input((place){0}, "rank %u has --%s %.15g, but rank %d has %.15g", rank, option, own,
                     LEADER, leaders);
}

static outcome accept_terms(session *self, const terms *leaders)
{
    const request *wanted = self->wanted;
    uint32_t rank = hd_rank(self->runtime);
    outcome result = check_option(rank, "steps", (double)wanted->steps, (double)leaders->steps);
    for (size_t i = 0; i < INGREDIENT_COUNT && result == FINE; i++)
        result = check_option(rank, ingredients[i].option, recipe_get(&wanted->plan, i),
                              recipe_get(&leaders->plan, i));
    if (result == FINE)
        result = corpus_read(&self->data, wanted->text_path);
    if (result == FINE && strcmp(self->data.digest, leaders->digest) != 0)
        return bad_input(self->data.source, "rank %u has another text than rank %d", rank, LEADER);
    return result;
}

static outcome settle_orders(session *self)
{
    hd_runtime *runtime = self->runtime;
    outcome result = agree(runtime, is_leader(runtime) ? draw_up_orders(self) : FINE);
    terms leaders = {self->wanted->plan, .steps = self->wanted->steps};
    memcpy(leaders.digest, self->data.digest, sizeof leaders.digest);
    if (result == FINE)
        result = outcome_of(ranks_follow(runtime, &leaders, sizeof leaders));
    if (result == FINE)
        result = agree(runtime, is_leader(runtime) ? FINE : accept_terms(self, &leaders));
    return result == FINE ? outcome_of(ranks_follow(runtime, &self->agreed, sizeof self->agreed))
                          : result;
}

static outcome check_memory(const session *self)
{
    method how = self->wanted->how;
    share part =
        share_of(self->agreed.plan.batch, hd_rank(self->runtime), hd_rank_count(self->runtime));
    double needed = trainer_bytes(&self->network, how, part);
    memory_limit limit = memory_limit_read("");
    if (needed <= limit.bytes)
        return FINE;
    how.recomputes = true;
    bool could_fit = trainer_bytes(&self->network, how, part) <= limit.bytes;
    return bad_input((place){0},
                     "%zu parameters and a batch of %zu by %zu bytes are too large for memory: "
                     "they need %.3g GiB, and %.3g GiB %s%s",
                     self->network.length, part.count, self->agreed.plan.context, needed / GIB,
                     limit.bytes / GIB, limit.reason, could_fit ? "; try --recompute" : "");
}

/* Devices round differently, and a scheduler need not place a task alike in two runs. */
static const char *sole_device(const hd_runtime *runtime)
{
    const hd_worker_info *first = hd_worker(runtime, 0);
    const hd_worker_info *last = hd_worker(runtime, hd_worker_count(runtime) - 1);
    if (first->device == last->device ||
        !hd_setup_setting(hd_runtime_setup(runtime), "runtime", "deterministic")->integer)
        return NULL;
    if (is_leader(runtime))
        complain((place){0}, "under runtime.deterministic only %s is used", first->device_name);
    return first->device_name;
}

static outcome create_trainer(session *self)
{
    const request *wanted = self->wanted;
    model_create(&self->network, &self->agreed.plan);
    if (check_memory(self) != FINE)
        return BAD_INPUT;
    hd_status status = hd_ops_create_for(self->runtime, wanted->isa, &self->ops);
    if (status == HD_INVALID || status == HD_UNAVAILABLE)
        return bad_input((place){.name = wanted->isa ? "--isa" : NULL}, "%s",
                         hd_last_error()->message);
    if (status == HD_OK)
        status = trainer_create(&self->worker, self->runtime, self->ops, sole_device(self->runtime),
                                &self->network, wanted->how);
    if (status != HD_OK)
        return runtime_failed();
    self->past = (history){calloc(wanted->steps + 1, sizeof(float)), self->agreed.resumed_steps};
    self->step_seconds = calloc(wanted->steps + 1, sizeof(float));
    if (!self->past.losses || !self->step_seconds)
        return job_failed("out of memory for the losses of %zu steps", wanted->steps);
    return FINE;
}

outcome session_open(session *self, const request *wanted, outcome usage)
{
    *self = (session){.wanted = wanted};
    outcome result = usage;
    if (hd_open(NULL, &self->runtime) == HD_OK)
        result = agree(self->runtime, usage);
    else if (usage == FINE)
        result = runtime_failed();
    if (result == FINE)
        result = settle_orders(self);
    if (result == FINE)
        result = agree(self->runtime, create_trainer(self));
    complaints_release(true);
    if (result == FINE && self->agreed.resumes)
        result = checkpoint_restore(self->checkpoint, &self->worker, &self->past);
    hd_gguf_close(g_steal_pointer(&self->checkpoint));
    return result;
}

outcome session_close(session *self, outcome result)
{
    trainer_free(&self->worker);
    hd_ops_free(self->ops);
    if (hd_close(self->runtime) != HD_OK && result == FINE)
        result = runtime_failed();
    model_free(&self->network);
    free(self->data.bytes.data);
    free(self->past.losses);
    free(self->step_seconds);
    return result;
}
