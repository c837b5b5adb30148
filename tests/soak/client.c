#include "step.h"

#define STEPS 48

void client_open(client *self, shop *at)
{
    self->at = at;
    for (size_t i = 0; i < 2; i++)
        must(hd_buffer_create(at->runtime, &(hd_buffer_desc){.size = CELL * SIDE * SIDE},
                              &self->grids[i]));
    must(hd_buffer_create(at->runtime, &(hd_buffer_desc){.size = CELL}, &self->turn));
}

static size_t below(GRand *dice, size_t limit)
{
    return (size_t)g_rand_int_range(dice, 0, (gint32)limit);
}

static step draw_step(GRand *dice)
{
    static const char *const families[] = {NULL, NULL, "cpu", "board"};
    step drawn = {.grid = below(dice, 2)};
    drawn.rows = 1 + below(dice, LARGEST_BOX);
    drawn.columns = 1 + below(dice, LARGEST_BOX);
    drawn.row = below(dice, SIDE - drawn.rows + 1);
    drawn.column = below(dice, SIDE - drawn.columns + 1);
    drawn.source_row = below(dice, SIDE - drawn.rows + 1);
    drawn.source_column = below(dice, SIDE - drawn.columns + 1);
    drawn.number = g_rand_int(dice);
    drawn.family = families[below(dice, G_N_ELEMENTS(families))];
    drawn.is_cancelled = below(dice, 16) == 0;
    return drawn;
}

static cell *target_cell(client *self, const step *one, size_t index)
{
    return &self->model[one->grid][one->row + index / one->columns]
                       [one->column + index % one->columns];
}

static const cell *source_cell(const client *self, const step *one, size_t index)
{
    return &self->model[!one->grid][one->source_row + index / one->columns]
                       [one->source_column + index % one->columns];
}

static bool must_fail(client *self, const step *one)
{
    bool fails = one->effect == FAILS;
    for (size_t i = 0; one->effect != SETS && i < one->rows * one->columns; i++)
        fails |= target_cell(self, one, i)->is_spoiled ||
                 (one->effect == MIXES && source_cell(self, one, i)->is_spoiled);
    return fails;
}

static void judge(client *self, const step *one)
{
    hd_status status = hd_wait(self->at->runtime, one->last, HD_FOREVER);
    insist(status == HD_OK || status == HD_FAILED || status == HD_CANCELLED ||
           (self->at->is_stormy && (status == HD_DEVICE_LOST || status == HD_NO_MEMORY)));
    if (must_fail(self, one))
        insist(status != HD_OK);
    else if (!self->at->is_stormy)
        insist(status == HD_OK || (one->is_cancelled && status == HD_CANCELLED));
    for (size_t i = 0; i < one->rows * one->columns; i++) {
        cell *target = target_cell(self, one, i);
        target->is_spoiled = status != HD_OK;
        target->value = one->effect == MIXES
                            ? mixed(target->value, source_cell(self, one, i)->value, one->number)
                            : (one->effect == ADDS ? target->value : 0) + one->number;
    }
    self->steps++;
    self->failed += status != HD_OK;
    self->cancelled += status == HD_CANCELLED;
}

static void compare(client *self, hd_region region, const cell *expected)
{
    hd_access access;
    if (hd_acquire(self->at->runtime, hd_read(region), NULL, &access)) {
        insist(expected->is_spoiled || self->at->is_stormy);
        return;
    }
    insist(!expected->is_spoiled);
    for (size_t i = 0; i < region.width / CELL; i++)
        insist(((const uint64_t *)access.operand.data)[i] == expected[i].value);
    self->cells_compared += region.width / CELL;
    must(hd_release(self->at->runtime, &access));
}

/* Sound cells in runs, and spoiled ones singly. */
static void compare_row(client *self, size_t grid, size_t row)
{
    const cell *cells = self->model[grid][row];
    for (size_t first = 0, end; first < SIDE; first = end) {
        end = first + 1;
        while (end < SIDE && !cells[first].is_spoiled && !cells[end].is_spoiled)
            end++;
        compare(self, box_in(self->grids[grid], row, first, 1, end - first), &cells[first]);
    }
}

void client_run_round(client *self, GRand *dice)
{
    step steps[STEPS];
    for (size_t i = 0; i < STEPS; i++) {
        if (i < 2) { /* the last round's spoils are healed */
            steps[i] = (step){i, .rows = SIDE, .columns = SIDE, .number = g_rand_int(dice),
                              .family = "cpu"};
            step_submit_set(self, &steps[i]);
            continue;
        }
        steps[i] = draw_step(dice);
        step_submit_any(self, &steps[i], dice);
    }
    step_signal(self);
    for (size_t i = 0; i < STEPS; i++)
        judge(self, &steps[i]);
    for (size_t i = 0; i < 2 * SIDE; i++)
        compare_row(self, i / SIDE, i % SIDE);
}
