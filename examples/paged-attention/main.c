/* One step of decoding for a batch: appends each sequence's new token to a paged cache, and attends
 * to the whole sequence, page by page. */
#include "batch.h"
#include "kernels.h"

#define MOST_USES 4
#define MOST_COUNT (1 << 20)
#define MOST_DIM 4096
/* Roughly what the runtime keeps for a page's three scratch buffers, in floats. */
#define HANDLE_FLOATS 512

const char program_name[] = "paged-attention";

typedef struct attention {
    batch data;
    bool explicit_edges;
    hd_kernel *append, *score, *softmax, *weigh, *merge;
} attention;

/* One sequence, while its pages are being submitted. */
typedef struct sequence {
    const attention *owner;
    const job *work;
    size_t index;
    page_shape shape; /* of the current page */
    hd_buffer *totals;
    hd_task appended; /* empty before the last page, which is the only one to wait for it */
    hd_task merged;   /* of the previous page */
} sequence;

/* Each task is described with both its modes and its edges, and only one of the two is kept. */
static hd_status submit_task(const sequence *self, hd_task_desc desc, hd_task *task)
{
    hd_use untracked[MOST_USES];
    if (self->owner->explicit_edges) {
        for (size_t i = 0; i < desc.use_count; i++)
            untracked[i] = hd_untracked(desc.uses[i].region);
        desc.uses = untracked;
    } else {
        desc.after_count = 0;
    }
    desc.args = &self->shape;
    desc.args_size = sizeof self->shape;
    desc.scope = self->work->scope;
    return hd_submit(self->work->runtime, &desc, task);
}

#define SUBMIT(self, name, task, ...) \
    submit_task(self, (hd_task_desc){.kernel = (self)->owner->name, __VA_ARGS__}, task)

static hd_status append_token(sequence *self, size_t token)
{
    const batch *data = &self->owner->data;
    size_t size = 2 * data->dim;
    hd_region target = floats_of(data->cache.buffer, batch_locate(data, self->index, token), size);
    hd_region source = floats_of(data->new_tokens.buffer, self->index * size, size);
    return SUBMIT(self, append, &self->appended, HD_USES(hd_write(target), hd_read(source)));
}

static outcome attend_to_page(sequence *self, size_t first_token)
{
    const batch *data = &self->owner->data;
    size_t row = data->heads * data->dim;
    hd_region query = floats_of(data->queries.buffer, self->index * row, row);
    hd_region output = floats_of(self->work->results[0], self->index * row, row);
    hd_region page = floats_of(data->cache.buffer, batch_locate(data, self->index, first_token),
                               self->shape.tokens * 2 * data->dim);
    hd_mode update = self->shape.is_first ? HD_WRITE : HD_READWRITE;

    hd_scope *scope = self->work->scope;
    hd_buffer *scores = NULL, *tallies = NULL, *sums = NULL;
    hd_task scored = {0}, normalised = {0}, weighed = {0};
    if (hd_scope_scratch(scope, data->heads * self->shape.tokens * sizeof(float), &scores) ||
        hd_scope_scratch(scope, data->heads * sizeof(tally), &tallies) ||
        hd_scope_scratch(scope, row * sizeof(float), &sums) ||
        SUBMIT(self, score, &scored, HD_USES(hd_write(scores), hd_read(query), hd_read(page)),
               HD_AFTER(self->appended)) ||
        SUBMIT(self, softmax, &normalised, HD_USES(hd_readwrite(scores), hd_write(tallies)),
               HD_AFTER(scored)) ||
        SUBMIT(self, weigh, &weighed, HD_USES(hd_write(sums), hd_read(scores), hd_read(page)),
               HD_AFTER(normalised)) ||
        SUBMIT(self, merge, &self->merged,
               HD_USES(hd_use_of(output, update, NULL),
                       hd_use_of(hd_whole(self->totals), update, NULL), hd_read(sums),
                       hd_read(tallies)),
               HD_AFTER(weighed, self->merged)))
        return runtime_failed();
    job_retire_scratch(self->work, scores);
    job_retire_scratch(self->work, tallies);
    job_retire_scratch(self->work, sums);
    return FINE;
}

static outcome attend_to_sequence(const attention *owner, const job *work, size_t index)
{
    const batch *data = &owner->data;
    sequence self = {.owner = owner, .work = work, .index = index};
    size_t length = batch_length(data, index);
    outcome result =
        outcome_of(hd_scope_scratch(work->scope, data->heads * sizeof(tally), &self.totals));
    for (size_t first = 0; first < length && result == FINE; first += data->page_tokens) {
        bool is_last = length - first <= data->page_tokens;
        self.shape = (page_shape){data->heads, data->dim,
                                  is_last ? length - first : data->page_tokens, first == 0};
        if (is_last && append_token(&self, length - 1) != HD_OK)
            return runtime_failed();
        result = attend_to_page(&self, first);
    }
    job_retire_scratch(work, self.totals);
    return result;
}

static outcome submit(void *state, job *work)
{
    const attention *self = state;
    outcome result = FINE;
    for (size_t i = 0; i < self->data.sequences && result == FINE; i++)
        result = attend_to_sequence(self, work, i);
    return result;
}

static outcome prepare(void *state, job *work)
{
    attention *self = state;
    batch *data = &self->data;
    if (job_create_kernel(work, "append", "vector", attention_append, &self->append) ||
        job_create_kernel(work, "score", "cube", attention_score, &self->score) ||
        job_create_kernel(work, "softmax", "vector", attention_softmax, &self->softmax) ||
        job_create_kernel(work, "weigh", "cube", attention_weigh, &self->weigh) ||
        job_create_kernel(work, "merge", "vector", attention_merge, &self->merge))
        return runtime_failed();
    if (batch_create(data, work) ||
        job_create_results(work, 1, data->sequences * data->heads * data->dim))
        return JOB_FAILED;
    return batch_attend_serially(data, work);
}

static double floats_needed(const void *state)
{
    const batch *data = &((const attention *)state)->data;
    double heads = (double)data->heads, dim = (double)data->dim, tokens = (double)data->page_tokens;
    double page = 2 * tokens * dim + heads * (tokens + 2 + dim) + HANDLE_FLOATS;
    return (double)data->sequences *
           ((double)batch_table_length(data) * page + (3 * heads + 2) * dim);
}

int main(int argc, char **argv)
{
    attention self = {
        .data = {.sequences = 32, .longest = 512, .heads = 8, .dim = 64, .page_tokens = 16}};
    batch *data = &self.data;
    const setting settings[] = {
        {"batch", "sequences", .count = &data->sequences, .most = MOST_COUNT},
        {"length", "tokens in the longest; the shortest has about half", .count = &data->longest,
         .most = MOST_COUNT},
        {"heads", "query heads, which share one head of keys and values", .count = &data->heads,
         .most = MOST_DIM},
        {"dim", "numbers in a head", .count = &data->dim, .most = MOST_DIM},
        {"page", "tokens on a page", .count = &data->page_tokens, .most = MOST_COUNT},
        {"explicit", "order tasks by `after` edges, with untracked regions",
         .flag = &self.explicit_edges},
        {0}};
    example program = {
        .summary = "Runs one decoding step of attention for a batch of sequences, over a paged\n"
                   "cache of keys and values, and checks the result.",
        .settings = settings,
        .state = &self,
        .floats_needed = floats_needed,
        .prepare = prepare,
        .submit = submit};
    return job_main(&program, argc, argv);
}
