/* Cases of the operators for training that go element by element. */
#include "making.h"

static trial_operand *add_sized(trial *self, const char *name, sizes size)
{
    return add_input(self, name, HD_F32, size.m, size.n, size.k);
}

void make_swiglu_backward(trial *self)
{
    uint32_t flags = set_adding_args(self, 2);
    sizes size = row_sizes(self, 1);
    const matrix *g = &add_sized(self, "G", size)->given;
    spread_out(self, g, true);
    add_sized(self, "X", size);
    trial_operand *dg =
        add_first_gradient(self, "dG", add_sized(self, "dY", size), draw_wanted(self));
    trial_operand *dx =
        add_gradient(self, draw_wanted(self), flags & HD_ADDS_TO(1), "dX", size.m, size.n, size.k);
    solve(self);
    /* Neither X nor dY is above 1. */
    for (size_t i = 0; i < count_of(&dg->due); i++)
        dg->tolerances[i] = 32 * FLT_EPSILON;
    for (size_t i = 0; i < count_of(&dx->due); i++)
        dx->tolerances[i] = exponential_error(nth(g, i), nth(g, i) / (1 + exp(-nth(g, i))));
    allow_for_adding(self, 1);
}

/* The derivatives, counted through the unary ones, and then the binary ones by A and by B. */
#define UNARY_COUNT (HD_GELU_TANH - HD_AFFINE + 1)
#define DERIVATIVE_COUNT (UNARY_COUNT + 2 * (HD_MINIMUM - HD_ADD + 1))

static hd_map_backward_args set_derivative(trial *self)
{
    uint32_t number = (uint32_t)(self->index % DERIVATIVE_COUNT);
    hd_map_backward_args args = {sizeof args, HD_F32, draw_adding(self, 1),
                                 .function = HD_AFFINE + number};
    args.factor = one_in(self, 2) ? 1 : (float)draw_number(self);
    if (number >= UNARY_COUNT) {
        args.function = HD_ADD + (number - UNARY_COUNT) / 2;
        args.flags |= (number - UNARY_COUNT) % 2 ? HD_OF_SECOND : 0;
    }
    note(self, ", function %u", args.function);
    set_args(self, &args);
    return args;
}

static sizes draw_broadcast(trial *self, sizes size)
{
    size_t single = draw(self, 8);
    return (sizes){single & 1 ? 1 : size.m, single & 2 ? 1 : size.n, single & 4 ? 1 : size.k};
}

static trial_operand *add_argument(trial *self, const hd_map_backward_args *args, bool is_a,
                                   sizes size)
{
    const char *name = is_a ? "A" : "B";
    if (!hd_derivative_needs(args->function, args->flags & HD_OF_SECOND, is_a))
        return add_optional(self, false, name, HD_F32, 0, 0);
    trial_operand *added = add_sized(self, name, size);
    for (size_t i = 0; i < count_of(&added->given); i++) {
        double value = nth(&added->given, i);
        if (args->function == HD_SQRT)
            set_nth(&added->given, i, fabs(value));
        else if (args->function >= HD_MAXIMUM) /* for ties */
            set_nth(&added->given, i, round(2 * value));
    }
    return added;
}

/* For one term, of which dY's share is at most 1. */
static double term_error(uint32_t function, double a, double size)
{
    if (function == HD_EXP)
        return exponential_error(a, size);
    bool bends = function >= HD_TANH && function <= HD_GELU_TANH && function != HD_RELU;
    return bends ? 32 * FLT_EPSILON : 8 * FLT_EPSILON * size;
}

/* Each element has one term, and A goes to extremes. */
static void make_single_terms(trial *self, const hd_map_backward_args *args, sizes size)
{
    const matrix *a = &add_argument(self, args, true, size)->given;
    if (args->function < HD_DIVIDE)
        spread_out(self, a, true);
    /* Otherwise the derivative could overflow, though its product with dY does not. */
    for (size_t i = 0; args->function == HD_EXP && i < count_of(a); i++)
        set_nth(a, i, fmin(nth(a, i), 88));
    add_argument(self, args, false, one_in(self, 2) ? size : draw_broadcast(self, size));
    trial_operand *d = add_first_gradient(self, "D", add_sized(self, "dY", size), true);
    solve(self);
    for (size_t i = 0; i < count_of(&d->due); i++) {
        double term = nth(&d->due, i) - (d->mode == HD_COMMUTE ? nth(&d->given, i) : 0);
        if (isfinite(term))
            d->tolerances[i] = term_error(args->function, a->columns ? nth(a, i) : 0, fabs(term));
    }
    allow_for_adding(self, 1);
}

/* Any operand may broadcast. */
static void make_sums(trial *self, const hd_map_backward_args *args, sizes size)
{
    add_argument(self, args, true, one_in(self, 2) ? size : draw_broadcast(self, size));
    add_argument(self, args, false, draw_broadcast(self, size));
    if (one_in(self, 16))
        add_optional(self, false, "dY", HD_F32, 0, 0);
    else
        add_sized(self, "dY", one_in(self, 4) ? draw_broadcast(self, size) : size);
    sizes kept = draw_broadcast(self, size);
    trial_operand *d =
        add_gradient(self, true, args->flags & HD_ADDS_TO(0), "D", kept.m, kept.n, kept.k);
    solve(self);
    size_t count = count_of(&d->due);
    size_t terms = count ? size.m * size.n * size.k / count : 0;
    /* The arguments are from 1/4 to 1 in size, which bounds the derivative. */
    double most = args->function == HD_DIVIDE ? 16 : args->function <= HD_LOG ? 4 : 1;
    for (size_t i = 0; i < count; i++)
        d->tolerances[i] =
            (double)terms * (term_error(args->function, 1, most) + sum_error(HD_F32, terms) * most);
    allow_for_adding(self, 1);
}

void make_map_backward(trial *self)
{
    hd_map_backward_args args = set_derivative(self);
    /* The table's sizes come in turn, so that the quick cases have several. */
    size_t round = self->index / DERIVATIVE_COUNT;
    sizes size = row_sizes_at(self, (self->index + round / 2) % (round < 2 ? 13 : 20));
    if (round % 2)
        make_sums(self, &args, (sizes){size.m, size.n, size.k + !size.k});
    else
        make_single_terms(self, &args,
                          (sizes){size.m + !size.m, size.n + !size.n, size.k + !size.k});
}

static trial_operand *add_state(trial *self, const char *name, sizes size)
{
    trial_operand *added = add_operand(self, name, HD_READWRITE, HD_F32, size.m, size.n, size.k);
    fill(self, &added->given);
    return added;
}

static double rounded_to(uint32_t type, double value)
{
    float element = 0;
    element_set(type, &element, 0, value);
    return element_get(type, &element, 0);
}

static void allow_for_adamw(trial *self, const hd_adamw_args *args)
{
    const matrix *controls = &self->operands[1].given;
    const trial_operand *w = &self->operands[2];
    const trial_operand *m = &self->operands[3];
    const trial_operand *v = &self->operands[4];
    const trial_operand *copy = &self->operands[5];
    double c1 = 1 - pow(1.0 - args->first_rate, floor(nth(controls, 1)));
    double c2 = 1 - pow(1.0 - args->second_rate, floor(nth(controls, 1)));
    for (size_t i = 0; i < count_of(&w->due); i++) {
        double terms = fabs(nth(&m->given, i)) +
                       fabs(args->first_rate * nth(controls, 2) * nth(&self->operands[0].given, i));
        double change =
            nth(controls, 0) * terms / c1 / (sqrt(nth(&v->due, i) / c2) + args->epsilon);
        m->tolerances[i] = 4 * FLT_EPSILON * terms + FLT_MIN;
        v->tolerances[i] = 4 * FLT_EPSILON * nth(&v->due, i) + FLT_MIN;
        w->tolerances[i] = 4 * FLT_EPSILON * fabs(nth(&w->given, i)) + 32 * FLT_EPSILON * change;
        /* Mostly nothing, so the way of rounding shows. */
        if (copy->due.columns)
            copy->tolerances[i] = rounded_to(self->type, nth(&w->due, i) + w->tolerances[i]) -
                                  rounded_to(self->type, nth(&w->due, i) - w->tolerances[i]);
    }
}

void make_adamw(trial *self)
{
    static const float rates[] = {0.1F, 0.05F, 0.001F, 1e-5F, 1};
    static const double steps[] = {1, 1, 2, 7.5, 1000, 300000, 1e12};
    static const double scales[] = {1, 1, 1e-3, 1e-9, 0};
    hd_adamw_args args = {sizeof args, self->type, .first_rate = rates[draw(self, 2)]};
    args.second_rate = DRAW_FROM(self, rates);
    args.epsilon = one_in(self, 2) ? 1e-8F : 0.125F;
    args.weight_decay = one_in(self, 3) ? 0 : 0.1F;
    set_args(self, &args);
    sizes size = row_sizes(self, 1);
    const matrix *gradient = &add_sized(self, "G", size)->given;
    const matrix *controls = &add_input(self, "controls", HD_F32, 1, 1, 3)->given;
    set_nth(controls, 0, fabs(nth(controls, 0)) / 8);
    set_nth(controls, 1, DRAW_FROM(self, steps));
    if (self->index % 8 == 3 && count_of(gradient))
        set_nth(controls, 1, self->index == 3 ? 0 : NAN);
    add_state(self, "W", size);
    const matrix *m = &add_state(self, "M", size)->given;
    const matrix *v = &add_state(self, "V", size)->given;
    for (size_t i = 0; i < count_of(gradient); i++) {
        double scale = DRAW_FROM(self, scales);
        set_nth(gradient, i, nth(gradient, i) * scale);
        set_nth(m, i, nth(m, i) * scale / 8);
        set_nth(v, i, pow(nth(v, i) * scale, 2));
    }
    if (draw_wanted(self))
        add_operand(self, "copy", HD_WRITE, self->type, size.m, size.n, size.k);
    else
        add_operand(self, NULL, HD_WRITE, self->type, 1, 1, 0)->name = "copy";
    solve(self);
    if (!self->has_bad_index)
        allow_for_adamw(self, &args);
}
