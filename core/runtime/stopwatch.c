#include "stopwatch.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <glib.h>

#define CALIBRATION_US 1000

typedef struct moment {
    uint64_t cycle, ns;
} moment;

static bool cycle_counter_is_steady(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & (1U << 8));
}

/* The tightest of a few tries was not interrupted. */
static moment read_both_clocks(void)
{
    moment best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t ns = clock_ns();
        uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap <= tightest) {
            tightest = gap;
            best = (moment){before + gap / 2, ns};
        }
    }
    return best;
}
#endif

void stopwatch_start(stopwatch *self)
{
    *self = (stopwatch){.origin = clock_ns()};
#if defined(__x86_64__)
    if (!cycle_counter_is_steady())
        return;
    moment first = read_both_clocks();
    g_usleep(CALIBRATION_US);
    moment last = read_both_clocks();
    unsigned __int128 elapsed = (unsigned __int128)(last.ns - first.ns) << STOPWATCH_FRACTION_BITS;
    if (last.cycle > first.cycle)
        *self = (stopwatch){first.cycle, (uint64_t)(elapsed / (last.cycle - first.cycle))};
#endif
}
