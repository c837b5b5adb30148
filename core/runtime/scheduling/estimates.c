#include "estimates.h"

#include "estimates_file.h"
#include "runtime.h"

/* First runs are slow, with cold caches and code to compile, so the best of these few counts. */
#define CALIBRATION_SAMPLES 3
/* After them it is a mean, which forgets at this rate and resists outliers. */
#define SAMPLES_REMEMBERED 16
#define LARGEST_SURPRISE 4
/* A scheduler may never again use a device that it believes to be slow. */
#define DAYS_TRUSTED 30

/* Sizes are told apart by their leading bits: eight classes to each doubling. */
#define CLASS_BITS 3
#define SIZE_CLASSES (64 << CLASS_BITS)

/* A copy of up to this size shows the latency, and a larger one the time for each MiB. */
#define SMALL_COPY (32 << 10)
#define MEBIBYTE 1048576.0
#define GUESSED_LATENCY 10000
#define GUESSED_TIME_PER_MEBIBYTE 100000

/* For each class of size, once it has been met: an estimate for each device. */
typedef struct timings {
    _Atomic(estimate **) rows[SIZE_CLASSES];
} timings;

typedef struct link_estimates {
    estimate *latency, *per_mebibyte;
} link_estimates;

typedef struct estimates {
    char *path;
    char *models[MAX_DEVICES];
    link_estimates links[MAX_QUEUED_DEVICES][HD_QUEUE_LAUNCH];
    pthread_mutex_t lock; /* over the rest; it comes after any other */
    hashtable table;
    ARRAY(void *) allocations;
} estimates;

/* NULL if memory is short. */
static estimate *find_or_add(estimates *self, size_t device_index, const char *kind,
                             const char *name, uint64_t size)
{
    AUTO_WORDS char *key = estimate_key(self->models[device_index], kind, name, size);
    return words_are_lost(key) ? NULL : estimates_find_or_add(&self->table, key);
}

/* Devices of one model share their estimates. */
static char *model_of(const device *one)
{
    const char *description = one->desc->description ? one->desc->description : "";
    return words_format("%s: %.*s", one->desc->family, (int)strcspn(description, "\n"),
                        description);
}

static void distrust_old(const hashtable *table)
{
    uint32_t today = estimates_today();
    for (estimate *one = hashtable_after(table, NULL); one;
         one = hashtable_after(table, &one->by_key)) {
        if ((uint64_t)one->day + DAYS_TRUSTED < today)
            store_relaxed(&one->samples, 0);
    }
}

bool estimates_open(hd_runtime *runtime)
{
    estimates *self = runtime->estimates = calloc(1, sizeof *self);
    if (!self)
        return false;
    pthread_mutex_init(&self->lock, NULL);
    char *path = estimates_path();
    if (words_are_lost(path))
        return false;
    self->path = path;
    estimates_load(path, &self->table);
    distrust_old(&self->table);
    for (size_t i = 0; i < runtime->device_count; i++) {
        if (words_are_lost(self->models[i] = model_of(&runtime->devices[i])))
            return false;
    }
    for (uint32_t i = 0; i < runtime->queued_count; i++) {
        for (uint32_t queue = 0; queue < HD_QUEUE_LAUNCH; queue++) {
            const char *way = queue == HD_QUEUE_IN ? "in" : "out";
            size_t index = runtime->queued[i]->index;
            self->links[i][queue] =
                (link_estimates){find_or_add(self, index, "copy", way, 0),
                                 find_or_add(self, index, "copy", way, (uint64_t)MEBIBYTE)};
            if (!self->links[i][queue].latency || !self->links[i][queue].per_mebibyte)
                return false;
        }
    }
    for (size_t i = 0; i < runtime->worker_count; i++)
        runtime->workers[i].agent.profile_kinds |= TIMES_RUNS;
    return true;
}

void estimates_close(hd_runtime *runtime)
{
    estimates *self = g_steal_pointer(&runtime->estimates);
    if (!self)
        return;
    estimates_save(self->path, &self->table);
    for (size_t i = 0; i < runtime->device_count; i++)
        words_free(self->models[i]);
    hashtable_free_all(&self->table, free);
    for (uint32_t i = 0; i < self->allocations.count; i++)
        free(self->allocations.items[i]);
    free((void *)self->allocations.items);
    pthread_mutex_destroy(&self->lock);
    free(self->path);
    free(self);
}

static estimate **make_row(estimates *self, const hd_kernel *kernel, uint64_t least_size)
{
    size_t count = kernel->runtime->device_count;
    estimate **row = (estimate **)malloc(count * sizeof(estimate *));
    bool whole = row != NULL;
    for (size_t i = 0; whole && i < count; i++)
        whole = (row[i] = find_or_add(self, i, "run", kernel->name, least_size)) != NULL;
    if (whole && array_push(&self->allocations, (void *)row))
        return row;
    free((void *)row);
    return NULL;
}

/* NULL if memory is short. */
static COLD estimate **add_row(hd_kernel *kernel, size_t size_class, uint64_t least_size)
{
    estimates *self = kernel->runtime->estimates;
    pthread_mutex_lock(&self->lock);
    timings *known = load_relaxed(&kernel->timings);
    if (!known && array_reserve(&self->allocations, 1) && (known = calloc(1, sizeof *known))) {
        self->allocations.items[self->allocations.count++] = known;
        store_release(&kernel->timings, known);
    }
    estimate **row = known ? load_relaxed(&known->rows[size_class]) : NULL;
    if (known && !row)
        store_release(&known->rows[size_class], row = make_row(self, kernel, least_size));
    pthread_mutex_unlock(&self->lock);
    return row;
}

/* NULL if memory is short. */
static estimate *estimate_for(const task *one, uint32_t device_index)
{
    uint64_t size = 0;
    for (size_t i = 0; i < task_operand_count(one); i++) {
        box shape = use_box(one, &task_uses(one)[i]);
        size = add_saturating(size, box_bytes(&shape));
    }
    unsigned dropped = 63 - CLASS_BITS - (unsigned)__builtin_clzll(size | 1U << CLASS_BITS);
    size_t size_class = ((size_t)dropped << CLASS_BITS) + (size >> dropped);
    timings *known = load_acquire(&one->kernel->timings);
    estimate **row = likely(known) ? load_acquire(&known->rows[size_class]) : NULL;
    if (unlikely(!row))
        row = add_row(one->kernel, size_class, size >> dropped << dropped);
    return row ? row[device_index] : NULL;
}

static void learn(estimate *self, uint64_t sample, bool at_most)
{
    uint32_t samples = MIN(load_relaxed(&self->samples), SAMPLES_REMEMBERED);
    uint64_t known = load_relaxed(&self->time);
    sample = CLAMP(sample, 1, LONGEST_ESTIMATE);
    if (samples && samples < CALIBRATION_SAMPLES) {
        sample = MIN(sample, known);
    } else if (samples) {
        if (at_most && sample > known)
            return; /* that says nothing, so the estimate goes on ageing */
        sample = MIN(sample, known * LARGEST_SURPRISE + SAMPLES_REMEMBERED);
        sample = (known * (samples - 1) + sample + samples / 2) / samples;
    }
    store_relaxed(&self->time, sample);
    store_release(&self->samples, MIN(samples + 1, SAMPLES_REMEMBERED));
    store_relaxed(&self->is_new, true);
}

static uint64_t time_or(estimate *self, uint32_t samples_needed, uint64_t otherwise)
{
    return load_acquire(&self->samples) >= samples_needed ? load_relaxed(&self->time) : otherwise;
}

uint64_t estimate_run(const task *one, uint32_t device_index)
{
    estimate *known = estimate_for(one, device_index);
    return known ? time_or(known, CALIBRATION_SAMPLES, HD_NO_ESTIMATE) : HD_NO_ESTIMATE;
}

void estimate_learn_run(const task *one, uint32_t device_index, uint64_t time, bool at_most)
{
    estimate *known = estimate_for(one, device_index);
    if (known)
        learn(known, time, at_most);
}

uint64_t estimate_copy(const queued *on, uint32_t queue, size_t bytes)
{
    link_estimates link = on->runtime->estimates->links[on->number][queue];
    double moving =
        (double)time_or(link.per_mebibyte, CALIBRATION_SAMPLES, GUESSED_TIME_PER_MEBIBYTE) *
        (double)bytes / MEBIBYTE;
    return time_or(link.latency, CALIBRATION_SAMPLES, GUESSED_LATENCY) +
           (uint64_t)MIN(moving, (double)LONGEST_ESTIMATE);
}

void estimate_learn_copy(const queued *on, uint32_t queue, size_t bytes, uint64_t time)
{
    link_estimates link = on->runtime->estimates->links[on->number][queue];
    if (bytes <= SMALL_COPY) {
        learn(link.latency, time, false);
        return;
    }
    uint64_t latency = time_or(link.latency, CALIBRATION_SAMPLES, GUESSED_LATENCY);
    uint64_t moving = time - MIN(latency, time / 2);
    learn(link.per_mebibyte, (uint64_t)((double)moving * MEBIBYTE / (double)bytes), false);
}
