/* What no schedule can beat. Transfers count for nothing here. */
#include "problem.h"

#include <math.h>

/* Up to this many tasks, only those of exactly proportional durations are lumped together. */
#define FEW_TASKS 4096
#define COARSE_RATIO_BITS 18 /* dropped from a float, which leaves steps of 3% */
#define MOST_LUMPS 65536
#define MOST_OPERATIONS 3e8
#define PRECISION 1e-12

static uint64_t shortest_span(const problem *self, uint32_t task)
{
    uint64_t blocks = self->graph->tasks[task].blocks;
    uint64_t shortest = blocks ? DAG_NO_TIME : 0;
    for (uint32_t i = 0; blocks && i < self->machine->class_count; i++) {
        uint64_t span = problem_durations(self, task)[i];
        uint64_t sharers = self->machine->classes[i].workers_each;
        if (span != DAG_NO_TIME && blocks > 1 && sharers > 1)
            span = span / blocks * ((blocks + sharers - 1) / sharers);
        shortest = MIN(shortest, span);
    }
    return shortest;
}

static uint64_t critical_path(const problem *self)
{
    const dag *graph = self->graph;
    g_autofree uint64_t *ends = large_array(graph->task_count, sizeof(uint64_t));
    uint64_t longest = 0;
    for (uint32_t i = 0; i < graph->task_count; i++) {
        uint64_t begin = 0;
        for (uint32_t edge = graph->tasks[i].first_predecessor;
             edge < graph->tasks[i + 1].first_predecessor; edge++)
            begin = MAX(begin, ends[graph->predecessors[edge]]);
        ends[i] = begin + shortest_span(self, i);
        longest = MAX(longest, ends[i]);
    }
    return longest;
}

/* The work bound is that of the linear program in which tasks may be split among classes. By
 * duality, give each class a weight, at least 0, with a sum of 1: the sum over tasks of the least
 * weight * duration / workers is a bound, and the best weights reach the program's. They are sought
 * on lumps of like tasks, and then applied to the tasks themselves, so the bound is always valid.
 */

/* For how long the task would keep each whole class. */
static void loads_of(const problem *self, uint32_t task, double *loads)
{
    for (uint32_t i = 0; i < self->machine->class_count; i++) {
        uint64_t duration = problem_durations(self, task)[i];
        loads[i] = duration == DAG_NO_TIME
                       ? INFINITY
                       : (double)duration / self->machine->classes[i].worker_count;
    }
}

static uint32_t cheapest(const double *loads, const double *weights, uint32_t classes)
{
    uint32_t best = 0;
    double least = INFINITY;
    for (uint32_t i = 0; i < classes; i++)
        if (!isinf(loads[i]) && loads[i] * weights[i] < least) {
            least = loads[i] * weights[i];
            best = i;
        }
    return best;
}

/* Equal for tasks that the same classes may run, in nearly the same proportions. */
static uint64_t likeness(const double *loads, uint32_t classes, int dropped_bits)
{
    double unit = 0;
    for (uint32_t i = 0; i < classes; i++)
        unit = isinf(loads[i]) ? unit : MAX(unit, loads[i]);
    uint64_t hash = 0;
    for (uint32_t i = 0; i < classes; i++) {
        float ratio = (float)(unit > 0 ? loads[i] / unit : loads[i]);
        uint32_t bits;
        memcpy(&bits, &ratio, sizeof bits);
        hash = (hash ^ (hash >> 29) ^ (bits >> dropped_bits)) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return hash ^ (hash >> 32);
}

/* The sums of the loads of like tasks, a row for each lump. */
static GArray *lump_tasks(const problem *self)
{
    uint32_t classes = self->machine->class_count;
    uint32_t count = self->graph->task_count;
    GArray *lumps = g_array_new(FALSE, TRUE, classes * sizeof(double));
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    /* Where hardly two tasks are alike, an even sample of them stands for all. */
    for (uint32_t stride = 1, task = 0; task < count; task += stride) {
        double loads[MOST_DEVICES];
        if (!self->graph->tasks[task].blocks)
            continue;
        loads_of(self, task, loads);
        uint64_t key = likeness(loads, classes, count > FEW_TASKS ? COARSE_RATIO_BITS : 0);
        const uint64_t *known = g_hash_table_lookup(rows, &key);
        guint row = known ? (guint)known[1] : 0;
        if (!row) {
            row = g_array_set_size(lumps, lumps->len + 1)->len;
            const uint64_t entry[] = {key, row};
            g_hash_table_add(rows, g_memdup2(entry, sizeof entry));
            if (row == MOST_LUMPS)
                stride = (count - task) / MOST_LUMPS + 1;
        }
        for (uint32_t i = 0; i < classes; i++)
            g_array_index(lumps, double, (size_t)(row - 1) * classes + i) += loads[i] * stride;
    }
    return lumps;
}

typedef struct ellipsoid {
    uint32_t size;
    double centre[MOST_DEVICES];
    double shape[MOST_DEVICES][MOST_DEVICES];
} ellipsoid;

/* Shrinks it round the half that `slope` points to. Returns how much could be gained there. */
static double keep_half(ellipsoid *self, const double *slope)
{
    double size = self->size;
    double step[MOST_DEVICES] = {0};
    double reach = 0;
    for (uint32_t i = 0; i < self->size; i++) {
        for (uint32_t j = 0; j < self->size; j++)
            step[i] += self->shape[i][j] * slope[j];
        reach += step[i] * slope[i];
    }
    if (!(reach > 0))
        return 0;
    for (uint32_t i = 0; i < self->size; i++) {
        self->centre[i] += step[i] / sqrt(reach) / (size + 1);
        for (uint32_t j = 0; j < self->size; j++)
            self->shape[i][j] = size * size / (size * size - 1) *
                                (self->shape[i][j] - 2 / (size + 1) * (step[i] * step[j]) / reach);
    }
    return sqrt(reach);
}

/* If some weight is negative or their sum is above 1, gives the way back and returns 0. */
static double sum_if_allowed(const double *weights, uint32_t classes, double *slope)
{
    double sum = 0;
    for (uint32_t i = 0; i < classes; i++) {
        if (weights[i] <= 0) {
            slope[i] = 1;
            return 0;
        }
        sum += weights[i];
    }
    for (uint32_t i = 0; sum > 1 && i < classes; i++)
        slope[i] = -1;
    return sum > 1 ? 0 : sum;
}

/* The bound is concave in the weights, so the ellipsoid method finds its top. */
static void find_weights(const GArray *lumps, uint32_t classes, double *best_weights)
{
    ellipsoid *search = &(ellipsoid){.size = classes};
    for (uint32_t i = 0; i < classes; i++) {
        search->centre[i] = 0.5 / classes;
        search->shape[i][i] = 2;
    }
    double best = -1;
    uint32_t steps = (uint32_t)(MOST_OPERATIONS / classes / (lumps->len + 2 * classes));
    for (steps = MIN(steps, 200 * classes * classes); steps > 0; steps--) {
        double slope[MOST_DEVICES] = {0};
        double sum = sum_if_allowed(search->centre, classes, slope);
        double bound = 0;
        for (size_t row = 0; sum > 0 && row < lumps->len; row++) {
            const double *loads = &g_array_index(lumps, double, row *classes);
            uint32_t class = cheapest(loads, search->centre, classes);
            slope[class] += isinf(loads[class]) ? 0 : loads[class];
        }
        for (uint32_t i = 0; sum > 0 && i < classes; i++)
            bound += slope[i] * search->centre[i] / sum;
        for (uint32_t i = 0; sum > 0 && bound > best && i < classes; i++)
            best_weights[i] = search->centre[i] / sum;
        best = sum > 0 ? MAX(best, bound) : best;
        if (keep_half(search, slope) <= (sum > 0 ? PRECISION * best : 0))
            break;
    }
}

static uint64_t work_bound(const problem *self)
{
    uint32_t classes = self->machine->class_count;
    double weights[MOST_DEVICES] = {1};
    if (classes > 1) {
        g_autoptr(GArray) lumps = lump_tasks(self);
        find_weights(lumps, classes, weights);
    }
    uint64_t work[MOST_DEVICES] = {0};
    for (uint32_t task = 0; task < self->graph->task_count; task++) {
        double loads[MOST_DEVICES];
        if (!self->graph->tasks[task].blocks)
            continue;
        loads_of(self, task, loads);
        uint32_t class = cheapest(loads, weights, classes);
        work[class] += problem_durations(self, task)[class];
    }
    if (classes == 1)
        return work[0] / self->machine->workers->len;
    double bound = 0;
    for (uint32_t i = 0; i < classes; i++)
        bound += weights[i] * (double)work[i] / self->machine->classes[i].worker_count;
    return scale_time(1, bound * (1 - 1e-14)); /* so that rounding cannot lift it too high */
}

void find_bounds(problem *self)
{
    self->critical_path = critical_path(self);
    self->work_bound = work_bound(self);
}
