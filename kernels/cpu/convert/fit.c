/* Each trial spreads the values over a few more or fewer steps than there are, rounds them, and
 * fits a grid to those numbers by least squares. The grid with the least error wins. */
#include "fit.h"

#include <math.h>

/* A scale below this is zero as an f16 anyway. */
#define LEAST_SCALE 1e-20F
/* Trials on either side of the plain choice, and the steps between two. */
#define TRIALS 6
#define TRIAL_STEPS 0.17F

/* `on.scale` is inverted here. */
INLINE vfloat nearest(sample of, size_t i, grid on)
{
    vfloat q = (vf_load(of.x + i) - on.minimum) * on.scale;
    return (vf_min(vf_max(q, vf_splat(of.lowest)), vf_splat(of.highest)) + ROUNDER) - ROUNDER;
}

static grid inverted(grid on)
{
    return (grid){fabsf(on.scale) > LEAST_SCALE ? 1 / on.scale : 0, on.minimum};
}

float ISA(grid_error)(sample of, grid on)
{
    grid inverse = inverted(on);
    vfloat squares = vf_zero();
    for (size_t i = 0; i < of.count; i += LANES) {
        vfloat error = nearest(of, i, inverse) * on.scale + on.minimum - vf_load(of.x + i);
        squares = vf_fma(error, error, squares);
    }
    return vf_sum(squares);
}

void ISA(grid_numbers)(sample of, grid on, uint8_t *q)
{
    grid inverse = inverted(on);
    for (size_t i = 0; i < of.count; i += LANES) {
        vuint bits = (vuint)(nearest(of, i, inverse) + (ROUNDER - of.lowest));
        for (size_t lane = 0; lane < LANES; lane++)
            q[i + lane] = (uint8_t)bits[lane];
    }
}

typedef struct range {
    float least, most;
} range;

static range range_of(const float *x, size_t count)
{
    vfloat least = vf_load(x);
    vfloat most = least;
    for (size_t i = LANES; i < count; i += LANES) {
        least = vf_min(least, vf_load(x + i));
        most = vf_max(most, vf_load(x + i));
    }
    return (range){-vf_largest(-least), vf_largest(most)};
}

float ISA(peak_of)(const float *x, size_t count)
{
    range all = range_of(x, count);
    return all.most > -all.least ? all.most : all.least;
}

/* The best grid for the numbers that `trial` gives, with a minimum in that range. */
static grid refit(sample of, grid trial, range minima)
{
    grid inverse = inverted(trial);
    vfloat sums[4] = {0};
    for (size_t i = 0; i < of.count; i += LANES) {
        vfloat q = nearest(of, i, inverse);
        vfloat x = vf_load(of.x + i) - trial.minimum;
        sums[0] += q, sums[1] += x, sums[2] += q * q, sums[3] += q * x;
    }
    float q = vf_sum(sums[0]);
    float x = vf_sum(sums[1]);
    float qq = vf_sum(sums[2]);
    float qx = vf_sum(sums[3]);
    float determinant = (float)of.count * qq - q * q;
    if (determinant <= 0)
        return trial;
    float minimum = trial.minimum + (qq * x - q * qx) / determinant;
    minimum = minimum < minima.least ? minima.least : minimum > minima.most ? minima.most : minimum;
    return (grid){(qx - (minimum - trial.minimum) * q) / qq, minimum};
}

/* The plain choice starts at `minimum`, and covers `extent` in `steps`. */
static grid search(sample of, float minimum, float extent, float steps, range minima)
{
    grid best = {extent / steps, minimum};
    float least_error = ISA(grid_error)(of, best);
    for (int trial = -TRIALS; trial <= TRIALS; trial++) {
        grid start = {extent / (steps + (float)trial * TRIAL_STEPS), minimum};
        grid fitted = refit(of, start, minima);
        float error = ISA(grid_error)(of, fitted);
        if (error < least_error)
            best = fitted, least_error = error;
    }
    return best;
}

float ISA(fit_scale)(sample of)
{
    return search(of, 0, ISA(peak_of)(of.x, of.count), of.lowest, (range){0, 0}).scale;
}

grid ISA(fit_grid)(sample of, float ceiling)
{
    range all = range_of(of.x, of.count);
    float minimum = all.least < ceiling ? all.least : ceiling;
    return search(of, minimum, all.most - minimum, of.highest, (range){-INFINITY, ceiling});
}
