#include "model.h"

#include <math.h>

double input_at(const model *self, size_t which, size_t a, size_t b, size_t c, size_t d)
{
    const hd_tensor *of = &self->inputs[which];
    const size_t index[] = {a, b, c, d};
    size_t number = 0;
    for (uint32_t axis = 0; axis < of->rank; axis++)
        number = number * of->shape[axis] + (of->shape[axis] > 1 ? index[4 - of->rank + axis] : 0);
    return self->values[which][number];
}

static double result_at(const model *self, size_t number)
{
    size_t index[4] = {0};
    for (uint32_t axis = self->dy.rank; axis--; number /= self->dy.shape[axis])
        index[4 - self->dy.rank + axis] = number % self->dy.shape[axis];
    return self->formula(self, index);
}

static bool repeats_first(const model *self, size_t which)
{
    return which && self->inputs[which].buffer == self->inputs[0].buffer &&
           self->inputs[which].offset == self->inputs[0].offset;
}

void begin(model *self)
{
    for (size_t i = 0; i < 3 && self->inputs[i].buffer; i++) {
        self->values[i] = repeats_first(self, i) ? self->values[0] : values_of(self->inputs[i]);
        if (self->gradients[i].adds && self->gradients[i].to.buffer)
            self->before[i] = values_of(self->gradients[i].to);
    }
}

void assert_close(const char *what, size_t number, double got, double due)
{
    if (!(fabs(got - due) <= 1e-4 * (1 + fabs(due))))
        fail_msg("element %zu of %s is %.7g, not %.7g", number, what, got, due);
}

void assert_result(const model *self, hd_tensor y)
{
    g_autofree double *got = values_of(y);
    for (size_t i = 0; i < count_of(&y); i++)
        assert_close("the result", i, got[i], result_at(self, i));
}

static double slope(const model *self, const double *dy, double *element)
{
    const double step = 0x1p-16;
    double sum = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        *element += sign * step;
        for (size_t i = 0; i < count_of(&self->dy); i++)
            sum += sign * dy[i] * result_at(self, i);
        *element -= sign * step;
    }
    return sum / (2 * step);
}

void assert_gradients_and_end(model *self)
{
    g_autofree double *dy = values_of(self->dy);
    for (size_t i = 0; i < 3; i++) {
        const hd_tensor *to = &self->gradients[i].to;
        if (!to->buffer || repeats_first(self, i))
            continue;
        g_autofree double *got = values_of(*to);
        size_t count = count_of(to);
        for (size_t at = 0; at < count; at += 1 + draw(1 + count / 4))
            assert_close("a gradient", at, got[at],
                         slope(self, dy, &self->values[i][at]) +
                             (self->before[i] ? self->before[i][at] : 0));
    }
    for (size_t i = 0; i < 3; i++) {
        g_free(repeats_first(self, i) ? NULL : self->values[i]);
        g_free(self->before[i]);
    }
}

hd_gradient some_gradient(hd_tensor place)
{
    return draw(5) ? (hd_gradient){place, draw(2)} : (hd_gradient){0};
}

size_t some_extent(size_t most)
{
    return draw(16) ? 1 + draw(most) : 0;
}
