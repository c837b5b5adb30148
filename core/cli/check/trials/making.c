#include "making.h"

size_t draw(trial *self, size_t count)
{
    uint64_t bits = self->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (size_t)((bits >> 32) * count >> 32);
}

bool one_in(trial *self, size_t count)
{
    return draw(self, count) == 0;
}

double draw_number(trial *self)
{
    double spread = (double)draw(self, 1U << 31) * 0x1p-30 - 1;
    return 0.75 * spread + copysign(0.25, spread);
}

uint32_t cycle_flags(const trial *self, uint32_t flags)
{
    uint32_t chosen = 0;
    size_t bits = self->index;
    for (uint32_t flag = 1; flag <= flags; flag *= 2) {
        if (flags & flag) {
            chosen |= bits % 2 ? flag : 0;
            bits /= 2;
        }
    }
    return chosen;
}

uint32_t draw_adding(trial *self, uint32_t gradients)
{
    return (uint32_t)draw(self, (size_t)1 << gradients) * HD_ADDS_TO(0);
}

uint32_t set_adding_args(trial *self, uint32_t gradients)
{
    hd_plain_args args = {sizeof args, self->type, .flags = draw_adding(self, gradients)};
    set_args(self, &args);
    return args.flags;
}

bool draw_wanted(trial *self)
{
    return !self->index || !one_in(self, 4);
}

static size_t awkward_size(trial *self, size_t most)
{
    static const size_t all[] = {1,  2,  3,  4,   5,   6,   7,   8,   9,   11,  12,  13,  15,  16,
                                 17, 23, 24, 25,  31,  32,  33,  47,  48,  49,  63,  64,  65,  80,
                                 95, 96, 97, 127, 128, 129, 191, 193, 255, 256, 257, 383, 513, 641};
    size_t count = LENGTH(all);
    while (all[count - 1] > most)
        count--;
    return all[draw(self, count)];
}

sizes pick_sizes(trial *self, const sizes *table, size_t count, size_t rounds, sizes most)
{
    if (self->index < count * rounds)
        return table[self->index % count];
    most.m = awkward_size(self, most.m);
    most.n = awkward_size(self, most.n);
    most.k = awkward_size(self, most.k);
    return most;
}

sizes row_sizes_at(trial *self, size_t turn)
{
    static const sizes table[] = {{1, 4, 64},  {2, 3, 37},   {1, 1, 1},   {3, 5, 7},
                                  {1, 0, 5},   {1, 2, 0},    {1, 1, 577}, {1, 33, 3},
                                  {2, 1, 129}, {1, 7, 15},   {1, 9, 17},  {2, 2, 31},
                                  {0, 2, 3},   {1, 2, 4099}, {1, 300, 9}, {1, 19, 263}};
    if (turn < LENGTH(table))
        return table[turn];
    return pick_sizes(self, NULL, 0, 0, (sizes){3, 9, 257});
}

sizes row_sizes(trial *self, size_t variants)
{
    return row_sizes_at(self, self->index / variants);
}

size_t whole_blocks(const trial *self, size_t wanted)
{
    size_t block = hd_type_describe(self->type).block;
    size_t unit = block == 256 ? 128 : block == 32 ? 32 : 1;
    return (wanted + unit - 1) / unit * block;
}

/* A signalling NaN, which any arithmetic changes, or a large integer. Each operand has its own. */
static void poison(trial_operand *operand, uint32_t type, size_t number)
{
    uint64_t pattern = type == HD_F64                     ? 0x7ff5a5a5a5a5a5a0
                       : type == HD_F32 || type == HD_I32 ? 0x7fa5a5a0
                       : type == HD_BF16                  ? 0x7fa0
                       : type == HD_I8                    ? 0x50
                                                          : 0x7d50;
    size_t size = hd_type_describe(type).alignment;
    for (size_t i = 0; i < operand->size; i++)
        operand->before[i] = (unsigned char)((pattern + number) >> 8 * (i & (size - 1)));
}

static void point_into_memory(trial *self, trial_operand *operand, hd_operand extents,
                              uint32_t type)
{
    extents.data = operand->before + operand->offset;
    operand->given = matrix_of(&extents, type);
    extents.data = operand->after + operand->offset;
    operand->due = matrix_of(&extents, type);
    extents.data = operand->memory + operand->offset;
    self->extents[self->operand_count++] = extents;
}

trial_operand *add_operand(trial *self, const char *name, hd_mode mode, uint32_t type,
                           size_t planes, size_t rows, size_t columns)
{
    /* Every fourth case is packed, since a device may accept no other, or have a path for it. */
    size_t unit = (self->index + self->index / 4) % 4 ? hd_type_describe(type).alignment : 0;
    hd_operand extents = {.width = hd_row_size(type, columns), .rows = rows, .planes = planes};
    extents.pitch = extents.width + unit * draw(self, 6);
    extents.plane_pitch = rows * extents.pitch + unit * draw(self, 6);

    trial_operand *added = &self->operands[self->operand_count];
    *added = (trial_operand){name, mode, added, .offset = unit * (1 + draw(self, 20))};
    added->end = added->offset;
    if (planes && rows && columns)
        added->end +=
            (planes - 1) * extents.plane_pitch + (rows - 1) * extents.pitch + extents.width;
    /* An empty region too must lie within its buffer. */
    added->size = added->offset + planes * extents.plane_pitch + extents.width + 64;
    added->memory = zeroed(added->size, 1);
    added->before = zeroed(added->size, 1);
    added->after = zeroed(added->size, 1);
    if (mode != HD_READ)
        added->tolerances = zeroed(planes * rows * columns, sizeof(double));
    poison(added, type, self->operand_count);
    point_into_memory(self, added, extents, type);
    if (name && planes == 1)
        note(self, ", %s %zux%zu", name, rows, columns);
    else if (name)
        note(self, ", %s %zux%zux%zu", name, planes, rows, columns);
    return added;
}

trial_operand *add_input(trial *self, const char *name, uint32_t type, size_t planes, size_t rows,
                         size_t columns)
{
    trial_operand *added = add_operand(self, name, HD_READ, type, planes, rows, columns);
    fill(self, &added->given);
    return added;
}

trial_operand *add_optional(trial *self, bool is_present, const char *name, uint32_t type,
                            size_t rows, size_t columns)
{
    if (is_present)
        return add_input(self, name, type, 1, rows, columns);
    trial_operand *absent = add_operand(self, NULL, HD_READ, type, 1, 1, 0);
    absent->name = name;
    return absent;
}

static trial_operand *add_like(trial *self, const char *name, trial_operand *input)
{
    const matrix *like = &input->given;
    if (!one_in(self, 3))
        return add_operand(self, name, HD_WRITE, HD_F32, like->planes, like->rows, like->columns);
    trial_operand *added = &self->operands[self->operand_count];
    *added = *input;
    added->name = name;
    added->mode = HD_READWRITE;
    added->tolerances = zeroed(count_of(like), sizeof(double));
    point_into_memory(self, added, like->bytes, HD_F32);
    note(self, ", %s in place of %s", name, input->name);
    return added;
}

trial_operand *add_result_like(trial *self, trial_operand *input)
{
    return add_like(self, "Y", input);
}

trial_operand *add_gradient(trial *self, bool is_wanted, bool adds, const char *name, size_t planes,
                            size_t rows, size_t columns)
{
    hd_mode mode = adds ? HD_COMMUTE : HD_WRITE;
    trial_operand *added = is_wanted ? add_operand(self, name, mode, HD_F32, planes, rows, columns)
                                     : add_operand(self, NULL, mode, HD_F32, 1, 1, 0);
    added->name = name;
    if (adds)
        fill(self, &added->given);
    return added;
}

trial_operand *add_first_gradient(trial *self, const char *name, trial_operand *input,
                                  bool is_wanted)
{
    hd_plain_args head;
    memcpy(&head, self->args, sizeof head);
    bool adds = head.flags & HD_ADDS_TO(0);
    const matrix *like = &input->given;
    if (is_wanted && !adds)
        return add_like(self, name, input);
    return add_gradient(self, is_wanted, adds, name, like->planes, like->rows, like->columns);
}

void allow_for_adding(trial *self, size_t terms)
{
    for (trial_operand *one = self->operands; one < self->operands + self->operand_count; one++)
        for (size_t i = 0; one->mode == HD_COMMUTE && i < count_of(&one->due); i++)
            if (isfinite(nth(&one->due, i)))
                one->tolerances[i] += sum_error(HD_F32, terms) * fabs(nth(&one->given, i));
}

void set_scales(uint32_t type, void *block, double d, double m)
{
    element_set(HD_F16, type == HD_Q6_K ? &((hd_q6_k *)block)->d : block, 0, d);
    if (type == HD_Q4_1 || type == HD_Q5_1 || type == HD_Q4_K || type == HD_Q5_K)
        element_set(HD_F16, block, 1, m);
}

static void fill_row(trial *self, uint32_t type, unsigned char *row, size_t columns)
{
    /* What brings a type's values to about 1. */
    static const double units[] = {
        [HD_Q4_0] = 0x1p-3, [HD_Q4_1] = 0x1p-3, [HD_Q5_0] = 0x1p-4,  [HD_Q5_1] = 0x1p-4,
        [HD_Q8_0] = 0x1p-7, [HD_Q4_K] = 0x1p-9, [HD_Q5_K] = 0x1p-10, [HD_Q6_K] = 0x1p-11};
    if (type < HD_I8) {
        for (size_t i = 0; i < columns; i++)
            element_set(type, row, i, draw_number(self));
        return;
    }
    size_t width = hd_row_size(type, columns);
    for (size_t i = 0; i < width; i++)
        row[i] = (unsigned char)draw(self, 256);
    for (size_t i = 0; type >= HD_Q4_0 && i < width; i += hd_type_size(type)) {
        double d = draw_number(self) * units[type];
        set_scales(type, row + i, d, draw_number(self) * units[type] * 8);
    }
}

void fill(trial *self, const matrix *elements)
{
    for (size_t plane = 0; plane < elements->planes && elements->columns; plane++)
        for (size_t row = 0; row < elements->rows; row++)
            fill_row(self, elements->type, stored_row(elements, plane, row), elements->columns);
}
