#include "making.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static HD_PRINTF(2, 3) const char *complain(trial *self, const char *format, ...)
{
    int used = snprintf(self->complaint, sizeof self->complaint, "%s: ", self->description);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(self->complaint + used, sizeof self->complaint - (size_t)used, format, values);
    va_end(values);
    return self->complaint;
}

static bool is_near(const trial *self, double got, double due, double tolerance)
{
    if (tolerance == INFINITY || (isnan(got) && isnan(due)))
        return true;
    if (got == due)
        return tolerance > 0 || !self->minds_sign_of_zero || !signbit(got) == !signbit(due);
    return isfinite(due) && fabs(got - due) <= tolerance;
}

static const char *judge_elements(trial *self, const trial_operand *result, const matrix *got)
{
    const matrix *due = self->original ? self->original : &result->due;
    const double *tolerance = result->tolerances;
    int digits = got->type == HD_F64 ? 17 : 10;
    for (size_t i = 0; i < got->planes * got->rows; i++) {
        size_t plane = i / got->rows;
        size_t row = i % got->rows;
        for (size_t column = 0; column < got->columns; column++, tolerance++) {
            double is = matrix_at(got, plane, row, column);
            double should = matrix_at(due, plane, row, column);
            if (!is_near(self, is, should, *tolerance))
                return complain(self,
                                "%s has %.*g in plane %zu, row %zu, column %zu, and should have "
                                "%.*g to within %.2g",
                                result->name, digits, is, plane, row, column, digits, should,
                                *tolerance);
        }
    }
    return NULL;
}

/* The root mean square of the distances from the original, each as a share of its tolerance. */
static double mean_error(const trial *self, const trial_operand *result, const matrix *values)
{
    double sum = 0;
    for (size_t i = 0; i < count_of(values); i++) {
        double share = (nth(values, i) - nth(self->original, i)) / result->tolerances[i];
        sum += share * share;
    }
    return sqrt(sum / (double)count_of(values));
}

static const char *judge_result(trial *self, const trial_operand *result)
{
    matrix got = matrix_of(&self->extents[result - self->operands], result->due.type);
    const char *complaint = judge_elements(self, result, &got);
    if (complaint || !self->original || count_of(&got) < (got.type < HD_Q4_K ? 256 : 1024))
        return complaint;
    double error = mean_error(self, result, &got);
    double plain = mean_error(self, result, &result->due);
    if (error > 1.25 * plain + 0.01)
        return complain(self, "the mean error of %s is %.2f times the reference's", result->name,
                        error / plain);
    return NULL;
}

/* Every byte of an operand's memory, except the elements that are written. */
static const char *judge_the_rest(trial *self, const trial_operand *one, bool is_written)
{
    const matrix *elements = &one->given;
    size_t rows = is_written && elements->columns ? elements->planes * elements->rows : 0;
    size_t from = 0;
    for (size_t i = 0; i <= rows; i++) {
        size_t to = one->size;
        if (i < rows)
            to = (size_t)((unsigned char *)stored_row(elements, i / elements->rows,
                                                      i % elements->rows) -
                          one->before);
        if (memcmp(one->memory + from, one->before + from, to - from) != 0) {
            while (one->memory[from] == one->before[from])
                from++;
            return complain(self, "byte %td from the start of %s has changed, though %s",
                            (ptrdiff_t)(from - one->offset), one->name,
                            is_written ? "it is in no element" : "that is only read");
        }
        from = to + elements->bytes.width;
    }
    return NULL;
}

static bool is_replaced(const trial *self, const trial_operand *input)
{
    for (const trial_operand *one = input + 1; one < self->operands + self->operand_count; one++)
        if (one->owner == input)
            return true;
    return false;
}

const char *trial_judge(trial *self, trial_outcome outcome)
{
    if (outcome == TRIAL_FAILED && !self->has_bad_index)
        return complain(self, "it fails, though all is in order");
    if (outcome == TRIAL_SUCCEEDED && self->has_bad_index)
        return complain(self, "it succeeds, though an index is out of range");
    const trial_operand *last = &self->operands[self->operand_count - 1];
    const char *complaint = NULL;
    for (const trial_operand *one = self->operands; one <= last && !complaint; one++) {
        bool is_written = one->mode != HD_READ;
        if (is_written && !self->has_bad_index)
            complaint = judge_result(self, one);
        if (!complaint && (is_written || !is_replaced(self, one)))
            complaint = judge_the_rest(self, one, is_written);
    }
    return complaint;
}
