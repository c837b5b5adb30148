#include "trial.h"

#include "shortage.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(const char *) trial_name;
static atomic_bool must_succeed, may_fail_anyhow;

void trials_name(const char *name)
{
    trial_name = name;
}

void trials_demand_success(bool demanded)
{
    must_succeed = demanded;
}

void trials_allow_any_failure(bool allowed)
{
    may_fail_anyhow = allowed;
}

void complain(const char *file, int line, const char *words)
{
    const hd_error *error = hd_last_error();
    (void)fprintf(stderr, "%s:%d: %s%s: %s\nthe last error is \"%s\": %s\n", file, line, trial_name,
                  must_succeed ? ", once memory was back" : "", words, hd_status_name(error->code),
                  error->message);
    abort();
}

static bool tells_of_a_shortage(const hd_error *error)
{
    if (error->code == HD_BUSY || error->code == HD_TIMEOUT)
        return false;
    return error->code == HD_NO_MEMORY || strstr(error->message, "memory") ||
           strstr(error->message, "cannot start a thread");
}

bool check_outcome(hd_status got, hd_status wanted, const char *file, int line)
{
    if (got && (got != hd_last_error()->code || !*hd_last_error()->message))
        complain(file, line, "the status is not the last error's");
    if (got == wanted)
        return true;
    if (!got)
        complain(file, line, "it succeeded");
    if (must_succeed || !shortage_has_struck() ||
        !(may_fail_anyhow || tells_of_a_shortage(hd_last_error())))
        complain(file, line, "the shortage does not explain this");
    return false;
}

static uint64_t *cell_of(const hd_operand *operand, size_t index)
{
    size_t columns = operand->width / CELL;
    return (uint64_t *)((char *)operand->data + index / columns * operand->pitch) + index % columns;
}

static size_t cell_count(const hd_call *call)
{
    return call->operand_count && !call->block ? call->operands->width / CELL * call->operands->rows
                                               : 0;
}

/* With no arguments these two are a reducer's kernels. */
static hd_status add(const hd_call *call)
{
    for (size_t i = 0; i < cell_count(call); i++) {
        uint64_t number =
            call->args_size ? *(const uint64_t *)call->args : *cell_of(&call->operands[1], i);
        if (number)
            *cell_of(call->operands, i) += number;
    }
    return HD_OK;
}

static hd_status set(const hd_call *call)
{
    for (size_t i = 0; i < cell_count(call); i++)
        *cell_of(call->operands, i) = call->args_size ? *(const uint64_t *)call->args : 0;
    return HD_OK;
}

static hd_status failing(const hd_call *call)
{
    (void)call;
    return hd_fail("it broke");
}

static hd_status run_script(const hd_call *call)
{
    const script_args *args = call->args;
    return args->body(call, args->on);
}

static hd_kernel *make_kernel(const trial *self, const char *name, hd_cpu_function cpu,
                              uint64_t flags)
{
    hd_kernel *made;
    insist(!hd_kernel_create(self->runtime, &(hd_kernel_desc){name, cpu, .flags = flags}, &made));
    return made;
}

void trial_furnish(trial *self)
{
    self->add = make_kernel(self, "add", add, 0);
    self->set = make_kernel(self, "set", set, 0);
    self->failing = make_kernel(self, "failing", failing, 0);
    self->script = make_kernel(self, "script", run_script, HD_KERNEL_WAITS);
    insist(!hd_reducer_create(self->runtime, self->set, self->add, &self->sum));
    insist(!hd_buffer_wrap(self->runtime, self->cells, sizeof self->cells, &self->grid));
}

hd_region region_of(hd_buffer *grid, area part)
{
    return hd_box(grid, (part.row * SIDE + part.column) * CELL, part.columns * CELL, part.rows,
                  SIDE * CELL);
}

void model_add(trial *self, area part, uint64_t number)
{
    for (size_t i = 0; i < part.rows * part.columns; i++)
        self->model[part.row + i / part.columns][part.column + i % part.columns] += number;
}

void add_to(trial *self, area part, hd_mode mode, uint64_t number, const char *family)
{
    hd_use use = hd_use_of(region_of(self->grid, part), mode, mode == HD_REDUCE ? self->sum : NULL);
    if (works(attempt(self, NULL, ADD(self, number), HD_USES(use), HD_ON_FAMILY(family))))
        model_add(self, part, number);
}

hd_status settle(const trial *self)
{
    return hd_wait_all(self->runtime, HD_FOREVER);
}

void trial_check_grid(trial *self)
{
    hd_access access;
    for (size_t i = 0; i < SIDE * SIDE; i++) {
        hd_use use = hd_read(hd_range(self->grid, i * CELL, CELL));
        if (!works(hd_acquire(self->runtime, use, NULL, &access)))
            continue;
        insist(*(uint64_t *)access.operand.data == self->model[i / SIDE][i % SIDE]);
        insist(!hd_release(self->runtime, &access));
    }
    insist(!hd_acquire(self->runtime, hd_write(self->grid), NULL, &access));
    memcpy(access.operand.data, self->model, sizeof self->model);
    insist(!hd_release(self->runtime, &access));
    works(settle(self));
}

void trial_close(trial *self)
{
    if (works(hd_close(self->runtime)))
        insist(!self->has_lost_write_back && !memcmp(self->cells, self->model, sizeof self->model));
}
