/* Random programs on several ranks, against a model that runs them in order. Every rank makes the
 * same program from one seed; OWNERS_SEED and OWNERS_PROGRAMS choose others, and more. */
#include "ranks/job.h"

#include <heddle/owners.h>

enum {
    BUFFERS = 3,
    SIDE = 12,
    WORDS = SIDE * SIDE,
    STEPS = 150
};

/* A later one outweighs an earlier one. */
typedef enum health {
    SOUND,
    ELIDED,
    FAILED
} health;

typedef struct area {
    size_t buffer, first, width, rows, pitch; /* in words */
} area;

#define EACH_WORD(index, of)                                                      \
    for (size_t at_ = 0, index;                                                   \
         (index) = (of).first + at_ / (of).width * (of).pitch + at_ % (of).width, \
                at_ < (of).width * (of).rows;                                     \
         at_++)

typedef struct program {
    job_rank *self;
    GRand *random;
    bool has_trouble; /* failures and gates, in place of commute and reduce */
    hd_kernel *mix;
    hd_reducer *add;
    hd_buffer *buffers[BUFFERS];
    hd_task last;
    bool last_failed;

    uint32_t values[BUFFERS][WORDS];
    uint32_t owners[BUFFERS][WORDS];
    health healths[BUFFERS][WORDS];
} program;

typedef struct mix_args {
    uint32_t salt;
    bool fails, belongs_here;
    hd_mode modes[BUFFERS];
} mix_args;

static uint32_t *word_of(const hd_operand *operand, size_t index)
{
    size_t width = operand->width / sizeof(uint32_t);
    return (uint32_t *)((char *)operand->data + index / width * operand->pitch) + index % width;
}

static size_t word_count(const hd_operand *operand)
{
    return operand->width / sizeof(uint32_t) * operand->rows;
}

static void mix_operands(const hd_operand *operands, size_t count, const mix_args *args)
{
    uint32_t digest = args->salt;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; args->modes[i] == HD_READ && k < word_count(&operands[i]); k++)
            digest = digest * 31 + *word_of(&operands[i], k);
    }
    for (size_t i = 0; i < count; i++) {
        hd_mode mode = args->modes[i];
        for (size_t k = 0; mode != HD_READ && k < word_count(&operands[i]); k++) {
            uint32_t *one = word_of(&operands[i], k);
            *one = (mode == HD_WRITE       ? 0
                    : mode == HD_READWRITE ? *one * 7
                                           : *one) +
                   digest + (uint32_t)k;
        }
    }
}

static hd_status mix(const hd_call *call)
{
    const mix_args *args = call->args;
    assert_true(args->belongs_here);
    mix_operands(call->operands, call->operand_count, args);
    return args->fails ? hd_fail("by design") : HD_OK;
}

static hd_status clear(const hd_call *call)
{
    for (size_t k = 0; k < word_count(call->operands); k++)
        *word_of(call->operands, k) = 0;
    return HD_OK;
}

static hd_status accumulate(const hd_call *call)
{
    for (size_t k = 0; k < word_count(call->operands); k++)
        *word_of(&call->operands[0], k) += *word_of(&call->operands[1], k);
    return HD_OK;
}

static size_t below(program *self, size_t bound)
{
    return (size_t)g_rand_int_range(self->random, 0, (gint32)bound);
}

/* Mostly tiles of a grid, which meet again; else any box, of either pitch, or a range. */
static area pick_area(program *self, size_t buffer)
{
    size_t kind = below(self, 10);
    if (kind < 5) {
        size_t tile = below(self, 9);
        return (area){buffer, tile / 3 * 4 * SIDE + tile % 3 * 4, 4, 4, SIDE};
    }
    area picked = {buffer, .rows = 1, .pitch = kind == 5 ? SIDE - 3 : SIDE};
    picked.width = 1 + below(self, kind == 9 ? WORDS : 6);
    picked.rows += kind == 9 ? 0 : below(self, 6);
    picked.first = below(self, WORDS + 1 - (picked.rows - 1) * picked.pitch - picked.width);
    return picked;
}

static hd_region region_of(const program *self, area of)
{
    size_t size = sizeof(uint32_t);
    return hd_box(self->buffers[of.buffer], of.first * size, of.width * size, of.rows,
                  of.pitch * size);
}

static hd_operand model_of(program *self, area of)
{
    size_t size = sizeof(uint32_t);
    return (hd_operand){
        &self->values[of.buffer][of.first], of.width * size, of.rows, of.pitch * size, 1, 0};
}

static health worst_in(const program *self, area of)
{
    health worst = SOUND;
    EACH_WORD (i, of)
        worst = MAX(worst, self->healths[of.buffer][i]);
    return worst;
}

static uint32_t pick_rank(program *self)
{
    return below(self, 6) ? (uint32_t)below(self, self->self->count) : HD_EVERY_RANK;
}

static uint32_t expected_rank(const program *self, const area *areas, const hd_mode *modes,
                              size_t count)
{
    uint32_t found = HD_EVERY_RANK;
    for (size_t u = 0; u < count && found == HD_EVERY_RANK; u++) {
        EACH_WORD (i, areas[u]) {
            uint32_t owner = modes[u] == HD_READ ? HD_EVERY_RANK : self->owners[areas[u].buffer][i];
            found = found == HD_EVERY_RANK ? owner : found;
        }
    }
    return found;
}

static hd_mode pick_mode(program *self, area of)
{
    static const hd_mode modes[] = {HD_READ,      HD_READ,    HD_WRITE, HD_WRITE,
                                    HD_READWRITE, HD_COMMUTE, HD_REDUCE};
    hd_mode mode = modes[below(self, self->has_trouble ? 5 : 7)];
    /* That would leave part of one use elided, which a transfer does not tell apart. */
    return mode == HD_READWRITE && worst_in(self, of) == ELIDED ? HD_WRITE : mode;
}

static void submit_one(program *self)
{
    size_t count = 1 + below(self, BUFFERS);
    size_t first = below(self, BUFFERS);
    area areas[BUFFERS];
    hd_use uses[BUFFERS];
    hd_operand operands[BUFFERS];
    mix_args args = {.salt = g_rand_int(self->random),
                     .fails = self->has_trouble && !below(self, 40)};
    health outcome = SOUND;
    for (size_t u = 0; u < count; u++) {
        areas[u] = pick_area(self, (first + u) % BUFFERS);
        args.modes[u] = pick_mode(self, areas[u]);
        uses[u] = hd_use_of(region_of(self, areas[u]), args.modes[u], self->add);
        operands[u] = model_of(self, areas[u]);
        outcome = MAX(outcome, args.modes[u] == HD_WRITE ? SOUND : worst_in(self, areas[u]));
    }
    uint32_t rank = expected_rank(self, areas, args.modes, count);
    args.belongs_here = rank == HD_EVERY_RANK || rank == self->self->rank;
    hd_task_desc desc = {.kernel = self->mix, .uses = uses, .use_count = count, HD_ARGS(&args)};

    area gate = {below(self, BUFFERS), below(self, WORDS), 1, 1, 1};
    hd_region gate_region = region_of(self, gate);
    if (self->has_trouble && !below(self, 8)) {
        desc.gate = &gate_region;
        outcome = MAX(outcome, worst_in(self, gate));
        outcome = MAX(outcome, self->values[gate.buffer][gate.first] ? SOUND : ELIDED);
    }
    if (!below(self, 10)) {
        desc.after = &self->last;
        desc.after_count = 1;
        outcome = self->last_failed ? FAILED : outcome;
    }
    outcome = outcome == SOUND && args.fails ? FAILED : outcome;
    hd_task handle;
    bool is_named = !below(self, 8);
    assert_ok(hd_submit(self->self->runtime, &desc, is_named ? &handle : NULL));
    if (is_named) {
        self->last = handle;
        self->last_failed = outcome == FAILED;
    }

    if (outcome == SOUND)
        mix_operands(operands, count, &args);
    for (size_t u = 0; u < count; u++) {
        if (args.modes[u] == HD_WRITE || (args.modes[u] != HD_READ && outcome == FAILED))
            EACH_WORD (i, areas[u])
                self->healths[areas[u].buffer][i] = outcome;
    }
}

static void give_owner(program *self, area of, uint32_t rank)
{
    if (worst_in(self, of) != SOUND) /* they would count as one use's */
        return;
    assert_ok(hd_own(self->self->runtime, region_of(self, of), rank));
    EACH_WORD (i, of)
        self->owners[of.buffer][i] = rank;
}

static void compare(program *self, area of, uint32_t rank)
{
    static const hd_status statuses[] = {HD_OK, HD_ELIDED, HD_FAILED};
    hd_runtime *runtime = self->self->runtime;
    assert_ok(hd_bring(runtime, region_of(self, of), rank));
    if (rank != HD_EVERY_RANK && rank != self->self->rank)
        return;
    hd_access access;
    hd_status status = hd_acquire(runtime, hd_read(region_of(self, of)), NULL, &access);
    assert_error(status, statuses[worst_in(self, of)], NULL);
    hd_operand model = model_of(self, of);
    for (size_t k = 0; !status && k < word_count(&model); k++)
        assert_int_equal(*word_of(&access.operand, k), *word_of(&model, k));
    if (!status)
        assert_ok(hd_release(runtime, &access));
}

static void take_step(program *self)
{
    size_t kind = below(self, 20);
    area of = pick_area(self, below(self, BUFFERS));
    if (kind == 0)
        give_owner(self, of, pick_rank(self));
    else if (kind == 1)
        compare(self, of, pick_rank(self));
    else if (kind == 2)
        assert_ok(hd_forget(self->self->runtime, below(self, 2)
                                                     ? region_of(self, of)
                                                     : hd_whole(self->buffers[of.buffer])));
    else if (kind == 3 && self->last.id)
        assert_int_equal(hd_wait(self->self->runtime, self->last, HD_FOREVER),
                         self->last_failed ? HD_FAILED : HD_OK);
    else
        submit_one(self);
}

/* One buffer is in tiles, one has a single owner, and one starts with none. */
static void run_program(program *self)
{
    hd_runtime *runtime = self->self->runtime;
    memset(self->owners, 0xFF, sizeof self->owners);
    for (size_t b = 0; b < BUFFERS; b++)
        self->buffers[b] = make_zeroed(runtime, sizeof self->values[b]);
    for (size_t tile = 0; tile < 9; tile++)
        give_owner(self, (area){0, tile / 3 * 4 * SIDE + tile % 3 * 4, 4, 4, SIDE},
                   (uint32_t)tile % self->self->count);
    give_owner(self, (area){1, 0, WORDS, 1, WORDS}, self->self->count - 1);
    for (size_t step = 0; step < STEPS; step++)
        take_step(self);
    for (size_t b = 0; b < BUFFERS; b++) {
        assert_ok(hd_bring(runtime, hd_whole(self->buffers[b]), HD_EVERY_RANK));
        for (size_t width = self->has_trouble ? 1 : WORDS, i = 0; i < WORDS; i += width)
            compare(self, (area){b, i, width, 1, width}, HD_EVERY_RANK);
        hd_buffer_drop(self->buffers[b]);
    }
    if (hd_wait_all(runtime, HD_FOREVER) != HD_OK)
        assert_contains(hd_last_error()->message, "by design");
}

static guint32 setting(const char *variable, guint32 otherwise)
{
    const char *text = g_getenv(variable);
    return text ? (guint32)g_ascii_strtoull(text, NULL, 10) : otherwise;
}

static void results_are_serial(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *kernel = make_kernel(runtime, "mix", mix);
    hd_reducer *add;
    assert_ok(hd_reducer_create(runtime, make_kernel(runtime, "clear", clear),
                                make_kernel(runtime, "accumulate", accumulate), &add));
    guint32 first = setting("OWNERS_SEED", 1000 * self->count);
    for (guint32 seed = first; seed < first + setting("OWNERS_PROGRAMS", under_sanitizer() ? 2 : 4);
         seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        run_program(&(program){self, random, seed % 2, kernel, .add = add});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(results_are_serial, 1),
        JOB(results_are_serial, 2,
            .configuration =
                "devices = { plugin = \"cpu\"; workers = 2; }; runtime = { window = 16; };"),
        JOB(results_are_serial, 3, JOB_RANDOM_ORDER),
        JOB(results_are_serial, 2, .configuration = "devices = \"ascend-sim\";"),
        JOB(results_are_serial, 4),
        JOB(results_are_serial, 7),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
