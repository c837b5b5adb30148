/* Tries every variant of every kernel against the reference, with no runtime. It needs only libc,
 * so it also runs under an emulator.
 *
 *     variants [--quick] [SET]... [OPERATOR]... [TYPE]...
 *
 * as in `variants avx2 hd.linear q4_0`. By default it takes every set that the processor has. */
#include "cpu/sets.h"
#include "fenced.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_COMPLAINTS 3

typedef struct choices {
    bool is_quick;
    /* A bit for each that was named. */
    uint64_t sets, operators, types;
} choices;

typedef struct tally {
    size_t runs, failures;
} tally;

static char circumstance[600];

static void report_crash(int number)
{
    (void)!write(STDERR_FILENO, circumstance, strlen(circumstance));
    (void)raise(number);
}

static bool is_chosen(uint64_t chosen, size_t index)
{
    return !chosen || chosen >> index & 1;
}

/* Tells results apart. NaNs may differ in their bits. */
static uint64_t fingerprint(const trial *one)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < one->operand_count; i++) {
        if (one->operands[i].mode == HD_READ)
            continue;
        matrix result = matrix_of(&one->extents[i], one->operands[i].due.type);
        for (size_t row = 0; row < result.planes * result.rows; row++) {
            const void *elements = stored_row(&result, row / result.rows, row % result.rows);
            for (size_t column = 0; column < result.columns; column++) {
                double value = element_get(result.type, elements, column);
                uint64_t bits = 0;
                if (value == value)
                    memcpy(&bits, &value, sizeof bits);
                hash = (hash ^ hash >> 29 ^ bits) * 0x9e3779b97f4a7c15;
            }
        }
    }
    return hash;
}

static void try_kernel(trial *one, const char *set, const cpu_kernel *kernel, bool is_tuned,
                       tally *counts)
{
    static const uint32_t several[] = {2, 3, 5, 37};
    const uint32_t block_counts[] = {1, several[one->index / 2 % 4], 0};
    size_t rounds = one->op->has_one_block ? 1 : kernel->blocks ? 3 : 2;
    uint64_t first = 0;
    for (size_t i = 0; i < rounds; i++) {
        char who[100];
        (void)snprintf(who, sizeof who, "%s%s%s in %u blocks", set, kernel->variant ? " " : "",
                       kernel->variant ? kernel->variant : "", block_counts[i]);
        (void)snprintf(circumstance, sizeof circumstance, "CRASH %s: %s\n", who, one->description);
        trial_outcome outcome = run_fenced(one, kernel, block_counts[i]);
        const char *complaint = trial_judge(one, outcome);
        bool is_blas = kernel->variant && strcmp(kernel->variant, BLAS_VARIANT) == 0;
        uint64_t print = is_tuned && !is_blas && !one->has_bad_index ? fingerprint(one) : 0;
        first = i ? first : print;
        counts->runs++;
        if (!complaint && print == first)
            continue;
        if (counts->failures++ < MOST_COMPLAINTS)
            printf("FAIL %s: %s%s\n", who, complaint ? complaint : one->description,
                   complaint ? "" : ": the result is not that of one block");
        return;
    }
}

static void try_set(trial *one, const instruction_set *set, tally *counts)
{
    const char *name = one->op->name;
    uint32_t type = implementation_type(name, one->args);
    const portable_kernel *portable = portable_find(name, type);
    if (strcmp(set->name, "portable") == 0 && portable)
        try_kernel(one, set->name, &(cpu_kernel){name, .run = portable->on_host}, false, counts);
    if (strcmp(set->name, "reference") == 0)
        try_kernel(one, set->name, &(cpu_kernel){name, .run = reference_find(name)}, true, counts);
    const cpu_kernel *variants[MOST_VARIANTS];
    size_t count = instruction_set_variants(set, name, type, variants);
    for (size_t i = 0; i < count; i++)
        try_kernel(one, set->name, variants[i], true, counts);
}

static tally try_operator(const trial_operator *op, const choices *chosen)
{
    /* Under a sanitizer the reference is slow, and the plain build tries every case anyway. */
    const char *sanitizer = getenv("SANITIZER");
    size_t stride = sanitizer && *sanitizer ? 7 : 1;
    tally all = {0};
    for (uint32_t type = 0; (type = trial_next_type(op, type));) {
        tally counts = {0};
        size_t count = chosen->is_quick ? op->quick : op->thorough;
        for (size_t index = 0; index < count && is_chosen(chosen->types, type);
             index += index < op->quick ? 1 : stride) {
            trial *one = trial_new(op, type, index);
            for (size_t set = 0; instruction_sets[set].name; set++)
                if (chosen->sets >> set & 1)
                    try_set(one, &instruction_sets[set], &counts);
            trial_free(one);
        }
        all.runs += counts.runs;
        all.failures += counts.failures;
    }
    return all;
}

static bool choose(choices *chosen, const char *word)
{
    choices named = {0};
    const instruction_set *set = instruction_set_named(word);
    if (set)
        chosen->sets |= 1U << (set - instruction_sets);
    for (size_t i = 0; trial_operators[i].name; i++)
        if (strcmp(word, trial_operators[i].name) == 0)
            named.operators = (uint64_t)1 << i;
    for (uint32_t type = 1; type < TYPE_SLOTS; type++)
        if (strcmp(word, hd_type_describe(type).name) == 0)
            named.types = 1U << type;
    chosen->operators |= named.operators;
    chosen->types |= named.types;
    return set || named.operators || named.types;
}

/* False if one that was named cannot run. */
static bool settle_sets(choices *chosen)
{
    uint64_t named = chosen->sets;
    for (size_t i = 0; instruction_sets[i].name; i++) {
        const instruction_set *set = &instruction_sets[i];
        if (!is_chosen(named, i) || (!named && strcmp(set->name, "reference") == 0))
            continue;
        printf("%s: %s\n", set->name, instruction_set_runs(set) ? "tried" : "cannot run here");
        if (instruction_set_runs(set))
            chosen->sets |= 1U << i;
        else if (named)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    choices chosen = {0};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--quick") == 0) {
            chosen.is_quick = true;
        } else if (!choose(&chosen, argv[i])) {
            (void)fprintf(stderr, "\"%s\" is no instruction set, operator or type\n", argv[i]);
            return 2;
        }
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (!settle_sets(&chosen))
        return 77;
    struct sigaction action = {.sa_handler = report_crash, .sa_flags = (int)SA_RESETHAND};
    const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof crashes / sizeof crashes[0]; i++)
        sigaction(crashes[i], &action, NULL);

    tally all = {0};
    for (size_t i = 0; trial_operators[i].name; i++) {
        if (!is_chosen(chosen.operators, i))
            continue;
        tally counts = try_operator(&trial_operators[i], &chosen);
        printf("%s: %zu runs, %zu failed\n", trial_operators[i].name, counts.runs, counts.failures);
        all.runs += counts.runs;
        all.failures += counts.failures;
    }
    return all.failures || !all.runs;
}
