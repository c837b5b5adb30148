/* Cases that compare a device's own standard operators with plain loops. */
#include "cases.h"
#include "matrix.h"

#include <math.h>

#define ALPHA 0.75
#define NOT_LISTED "it does not list the operator"

/* One launch of an operator. */
typedef struct trial {
    rig *home;
    const char *name;
    uint32_t type, flags;
    size_t m, n, k;
    bool is_packed;
    bool is_special; /* beta is zero, or for POTRF the matrix has no factor */
} trial;

static matrix new_matrix(const trial *self, size_t planes, size_t rows, size_t columns,
                         bool swapped)
{
    return matrix_new(self->home, self->type, planes, swapped ? columns : rows,
                      swapped ? rows : columns, self->is_packed);
}

static double get(const matrix *self, size_t plane, size_t row, size_t column, bool swapped)
{
    return matrix_get(self, plane, swapped ? column : row, swapped ? row : column);
}

static void set(const matrix *self, size_t row, size_t column, bool swapped, double value)
{
    matrix_set(self, 0, swapped ? column : row, swapped ? row : column, value);
}

static double beta_of(const trial *self)
{
    return self->is_special ? 0 : -1.5;
}

/* The arguments of every operator are the start of GEMM's. */
static job *new_job(const trial *self, size_t args_size, const view *views, size_t count)
{
    job *launch = job_new(self->home, HD_WAY_OPERATOR, self->name, views, count);
    hd_gemm_args args = {(uint32_t)args_size,
                         self->type,
                         self->flags,
                         0,
                         hd_scalar_of(self->type, ALPHA),
                         hd_scalar_of(self->type, beta_of(self))};
    memcpy(&launch->args, &args, args_size);
    launch->call.args_size = args_size;
    return launch;
}

/* False if the device declines. */
static bool run(const trial *self, size_t args_size, const view *views, size_t count)
{
    job *launch = new_job(self, args_size, views, count);
    if (!job_prepare(launch))
        return false;
    for (size_t i = 0; i < count; i++)
        area_upload(views[i].within);
    job_start(launch);
    rig_drain(self->home, HD_QUEUE_LAUNCH);
    return true;
}

/* C = alpha A B + beta C at one element, where A and B may be stored transposed. */
static void accumulate(const trial *self, const matrix *const operands[3], const bool swapped[2],
                       size_t plane, size_t i, size_t j)
{
    double sum = 0;
    for (size_t l = 0; l < self->k; l++)
        sum +=
            get(operands[0], plane, i, l, swapped[0]) * get(operands[1], plane, l, j, swapped[1]);
    double kept = self->is_special ? 0 : beta_of(self) * matrix_get(operands[2], plane, i, j);
    matrix_set(operands[2], plane, i, j, ALPHA * sum + kept);
}

static void fill_with_nan(const matrix *self)
{
    for (size_t i = 0; i < self->planes * self->rows * self->columns; i++)
        matrix_set(self, i / self->columns / self->rows, i / self->columns % self->rows,
                   i % self->columns, NAN);
}

static bool try_gemm(const trial *self)
{
    bool swapped[] = {self->flags & HD_TRANSPOSE_A, self->flags & HD_TRANSPOSE_B};
    size_t planes = self->m % 8 == 7 ? 3 : 1;
    matrix a = new_matrix(self, swapped[0] ? 1 : planes, self->m, self->k, swapped[0]);
    matrix b = new_matrix(self, swapped[1] ? 1 : planes, self->k, self->n, swapped[1]);
    matrix c = new_matrix(self, planes, self->m, self->n, false);
    if (self->is_special)
        fill_with_nan(&c);
    if (!run(self, sizeof(hd_gemm_args), (view[]){a.view, b.view, c.view}, 3))
        return false;
    for (size_t i = 0; i < planes * self->m * self->n; i++)
        accumulate(self, (const matrix *[]){&a, &b, &c}, swapped, i / self->n / self->m,
                   i / self->n % self->m, i % self->n);
    matrix_require_expected(&c, "C");
    area_require_expected(a.view.within, "a launch that only reads A");
    area_require_expected(b.view.within, "a launch that only reads B");
    return true;
}

static bool try_syrk(const trial *self)
{
    bool swapped = self->flags & HD_TRANSPOSE_A;
    bool upper = self->flags & HD_UPPER;
    matrix a = new_matrix(self, 1, self->n, self->k, swapped);
    matrix c = new_matrix(self, 1, self->n, self->n, false);
    if (self->is_special)
        fill_with_nan(&c);
    if (!run(self, sizeof(hd_syrk_args), (view[]){a.view, c.view}, 2))
        return false;
    for (size_t i = 0; i < self->n; i++)
        for (size_t j = 0; j <= i; j++)
            accumulate(self, (const matrix *[]){&a, &a, &c}, (bool[]){swapped, !swapped}, 0,
                       upper ? j : i, upper ? i : j);
    matrix_require_expected(&c, "C");
    area_require_expected(a.view.within, "a launch that only reads A");
    return true;
}

/* Well conditioned, and with no number in the other triangle. */
static matrix new_triangle(const trial *self, size_t order)
{
    bool upper = self->flags & HD_UPPER;
    matrix a = new_matrix(self, 1, order, order, false);
    for (size_t i = 0; i < order; i++) {
        for (size_t j = 0; j < i; j++) {
            set(&a, i, j, upper, get(&a, 0, i, j, upper) / (double)order);
            set(&a, j, i, upper, NAN);
        }
        set(&a, i, i, false, self->flags & HD_UNIT_DIAGONAL ? NAN : 3 + matrix_get(&a, 0, i, i));
    }
    return a;
}

/* X op(A) = B is op(A)' X' = B', so one substitution serves both sides. */
static void substitute(const trial *self, const matrix *a, const matrix *b)
{
    bool right = self->flags & HD_RIGHT_SIDE;
    bool swapped = right != (bool)(self->flags & HD_TRANSPOSE_A);
    bool backwards = swapped != (bool)(self->flags & HD_UPPER);
    size_t order = a->rows;
    for (size_t column = 0; column < (right ? self->m : self->n); column++) {
        for (size_t step = 0; step < order; step++) {
            size_t i = backwards ? order - 1 - step : step;
            double rest = ALPHA * get(b, 0, i, column, right);
            for (size_t j = backwards ? i + 1 : 0; j < (backwards ? order : i); j++)
                rest -= get(a, 0, i, j, swapped) * get(b, 0, j, column, right);
            double pivot = self->flags & HD_UNIT_DIAGONAL ? 1 : matrix_get(a, 0, i, i);
            set(b, i, column, right, rest / pivot);
        }
    }
}

static bool try_trsm(const trial *self)
{
    matrix a = new_triangle(self, self->flags & HD_RIGHT_SIDE ? self->n : self->m);
    matrix b = new_matrix(self, 1, self->m, self->n, false);
    if (!run(self, sizeof(hd_trsm_args), (view[]){a.view, b.view}, 2))
        return false;
    substitute(self, &a, &b);
    matrix_require_expected(&b, "B");
    area_require_expected(a.view.within, "a launch that only reads A");
    return true;
}

static void factor(const matrix *a, bool upper)
{
    for (size_t i = 0; i < a->rows; i++) {
        for (size_t j = 0; j <= i; j++) {
            double rest = get(a, 0, i, j, upper);
            for (size_t l = 0; l < j; l++)
                rest -= get(a, 0, i, l, upper) * get(a, 0, j, l, upper);
            set(a, i, j, upper, i == j ? sqrt(rest) : rest / matrix_get(a, 0, j, j));
        }
    }
}

static bool try_potrf(const trial *self)
{
    matrix a = new_triangle(self, self->n);
    int32_t due = self->is_special ? (int32_t)(self->n + 1) / 2 : 0;
    if (due)
        matrix_set(&a, 0, (size_t)due - 1, (size_t)due - 1, -1);
    area *info = area_new(self->home, sizeof due);
    if (!run(self, sizeof(hd_potrf_args), (view[]){a.view, view_of_all(info)}, 2))
        return false;
    g_autofree int32_t *got = (int32_t *)area_download(info);
    require(*got == due, "info is %d, not %d", *got, due);
    if (!due) {
        factor(&a, self->flags & HD_UPPER);
        matrix_require_expected(&a, "A");
    }
    return true;
}

/* Tries every type, shape and combination of these flags. */
static const char *try_all(rig *home, const char *name, uint32_t flags, bool (*try)(const trial *))
{
    static const trial shapes[] = {
        {.m = 32, .n = 32, .k = 32, .is_packed = true},
        {.m = 37, .n = 70, .k = 19},
        {.m = 7, .n = 5, .k = 3, .is_special = true},
        {.m = 1, .n = 1, .k = 0},
        {.m = 0, .n = 0, .k = 2},
    };
    if (!device_lists(home->desc.operators, name))
        return NOT_LISTED;
    bool ran = false;
    for (uint32_t type = home->desc.capabilities & HD_CAN_F64 ? HD_F64 : HD_F32; type <= HD_F32;
         type++) {
        for (size_t i = 0; i < G_N_ELEMENTS(shapes) * (flags + 1); i++) {
            trial one = shapes[i / (flags + 1)];
            one.home = home;
            one.name = name;
            one.type = type;
            one.flags = (uint32_t)(i % (flags + 1));
            if (one.flags & ~flags)
                continue;
            set_circumstance("on device %u, in %s with flags %u, m = %zu, n = %zu and k = %zu, %s",
                             home->index, type == HD_F64 ? "f64" : "f32", one.flags, one.m, one.n,
                             one.k, one.is_packed ? "packed" : "with offsets and gaps");
            ran |= try(&one);
            g_ptr_array_set_size(home->areas, 0);
        }
    }
    return ran ? NULL : "\"accepts\" declines every launch that was tried";
}

static const char *does_gemm(rig *self)
{
    return try_all(self, HD_OP_GEMM, HD_TRANSPOSE_A | HD_TRANSPOSE_B, try_gemm);
}

static const char *does_syrk(rig *self)
{
    return try_all(self, HD_OP_SYRK, HD_TRANSPOSE_A | HD_UPPER, try_syrk);
}

static const char *does_trsm(rig *self)
{
    return try_all(self, HD_OP_TRSM, HD_TRANSPOSE_A | HD_UPPER | HD_RIGHT_SIDE | HD_UNIT_DIAGONAL,
                   try_trsm);
}

static const char *does_potrf(rig *self)
{
    return try_all(self, HD_OP_POTRF, HD_UPPER, try_potrf);
}

static void require_declined(rig *home, const char *name, size_t args_size, size_t operand_count)
{
    const struct {
        size_t offset;
        const char *what;
    } novelties[] = {{offsetof(hd_gemm_args, type), "an unknown type"},
                     {offsetof(hd_gemm_args, flags), "an unknown flag"},
                     {offsetof(hd_gemm_args, reserved), "a reserved field that is not zero"},
                     {sizeof(hd_gemm_args) + 16, "an unknown field that is not zero"}};
    trial plain = {home, name, HD_F32, .is_packed = true};
    view views[MOST_OPERANDS];
    for (size_t i = 0; i < operand_count; i++)
        views[i] = new_matrix(&plain, 1, 1, 1, false).view;
    for (size_t i = 0; i < G_N_ELEMENTS(novelties); i++) {
        job *launch = new_job(&plain, args_size, views, operand_count);
        const uint32_t novel = 1U << 30;
        uint32_t size =
            (uint32_t)(novelties[i].offset < args_size ? args_size : sizeof launch->args);
        memcpy(&launch->args.bytes[novelties[i].offset], &novel, sizeof novel);
        memcpy(launch->args.bytes, &size, sizeof size);
        launch->call.args_size = size;
        require(!job_prepare(launch), "it accepts %s with %s", name, novelties[i].what);
    }
}

static const char *declines_the_unknown(rig *self)
{
    static const struct {
        const char *name;
        size_t args_size, operand_count;
    } operators[] = {{HD_OP_GEMM, sizeof(hd_gemm_args), 3},
                     {HD_OP_SYRK, sizeof(hd_syrk_args), 2},
                     {HD_OP_TRSM, sizeof(hd_trsm_args), 2},
                     {HD_OP_POTRF, sizeof(hd_potrf_args), 2}};
    const char *excuse = "it lists no standard operator";
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (device_lists(self->desc.operators, operators[i].name)) {
            require_declined(self, operators[i].name, operators[i].args_size,
                             operators[i].operand_count);
            excuse = NULL;
        }
    }
    return excuse;
}

#define OPERATOR_CASE(name, function)                                                 \
    {                                                                                 \
        name, "Its " name " computes what operators.h says, for all that it accepts", \
            .run_on_device = (function), .needs = NEEDS_QUEUES                        \
    }

const check_case operator_cases[] = {
    OPERATOR_CASE(HD_OP_GEMM, does_gemm),
    OPERATOR_CASE(HD_OP_SYRK, does_syrk),
    OPERATOR_CASE(HD_OP_TRSM, does_trsm),
    OPERATOR_CASE(HD_OP_POTRF, does_potrf),
    {"operator-args",
     "\"accepts\" declines an operator's types, flags and fields that it does not know",
     .run_on_device = declines_the_unknown, .needs = NEEDS_QUEUES},
    {0},
};
