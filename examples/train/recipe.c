#include "recipe.h"

#include <heddle-plugin/tensor-operators.h>

#include <math.h>

#define MOST_SIZE (1 << 20)
#define MOST_RATE 1e30
#define HIDDEN_PER_WIDTH 3
#define LAST_SHARE_OF_RATE 0.1

#define FIELD(option, name, help) option, #name, help, offsetof(recipe, name)

const ingredient ingredients[INGREDIENT_COUNT] = {
    {FIELD("layers", layers, "the model's layers"), 1, 1024, .is_fixed = true},
    {FIELD("width", width, "the values that stand for a token"), 1, MOST_SIZE, .is_fixed = true},
    {FIELD("heads", heads, "the heads of attention"), 1, 4096, .is_fixed = true},
    {FIELD("kv-heads", kv_heads, "the heads of keys and values (default: as many)"), 1, 4096,
     .is_fixed = true},
    {FIELD("hidden", hidden, "the feed-forward width (default: three times the width)"), 1,
     MOST_SIZE, .is_fixed = true},
    {FIELD("context", context, "the bytes of a sequence"), 1, MOST_SIZE, .is_fixed = true},
    {FIELD("seed", seed, "for the first weights and the batches (default 0)"), 0, UINT32_MAX,
     .is_fixed = true},
    {FIELD("batch", batch, "the sequences of a step, on all ranks together"), 1, .most = MOST_SIZE},
    {FIELD("rate", rate, "the learning rate (default 0.003)"), 0, MOST_RATE, .is_real = true},
    {FIELD("warmup", warmup, "the steps over which the rate rises"), 0, .most = MOST_STEPS},
    {FIELD("decay", decay, "the step by which it falls to a tenth (default 0: never)"), 0,
     .most = MOST_STEPS},
    {FIELD("weight-decay", weight_decay, "AdamW's, for the matrices (default 0.1)"), 0, MOST_RATE,
     .is_real = true},
    {FIELD("local-steps", local_steps, "DiLoCo: the steps between outer steps (default 0: off)"), 0,
     MOST_STEPS, .is_fixed = true},
    {FIELD("outer-rate", outer_rate, "DiLoCo: the outer step's rate (default 0.7)"), 0, MOST_RATE,
     .is_real = true},
    {FIELD("outer-momentum", outer_momentum, "DiLoCo: its Nesterov momentum (default 0.9)"), 0, 1,
     .is_real = true},
};

const recipe usual_recipe = {.layers = 2,
                             .width = 128,
                             .heads = 4,
                             .context = 64,
                             .batch = 8,
                             .rate = 0.003,
                             .warmup = 20,
                             .weight_decay = 0.1,
                             .outer_rate = 0.7,
                             .outer_momentum = 0.9};

double recipe_get(const recipe *self, size_t index)
{
    const void *field = (const char *)self + ingredients[index].offset;
    return ingredients[index].is_real ? *(const double *)field : (double)*(const size_t *)field;
}

void recipe_set(recipe *self, size_t index, double value)
{
    void *field = (char *)self + ingredients[index].offset;
    if (ingredients[index].is_real)
        *(double *)field = value;
    else
        *(size_t *)field = (size_t)value;
    self->given |= UINT64_C(1) << index;
}

setting recipe_option(recipe *self, size_t index, bool *given)
{
    const ingredient *one = &ingredients[index];
    void *field = (char *)self + one->offset;
    if (one->is_real)
        return (setting){one->option, one->help, .real = field, .value = "X", .given = given};
    return (setting){one->option,
                     one->help,
                     .count = field,
                     .most = (size_t)one->most,
                     .may_be_zero = one->least == 0,
                     .given = given};
}

static outcome check_heads(const recipe *self)
{
    size_t head_size = self->width / self->heads;
    if (self->width % self->heads)
        return bad_input((place){0}, "--heads %zu does not divide --width %zu", self->heads,
                         self->width);
    if (head_size % 2 || head_size > HD_MAX_HEAD_SIZE)
        return bad_input((place){0},
                         "--width %zu and --heads %zu make heads of %zu values, but their size "
                         "must be even, and at most %d",
                         self->width, self->heads, head_size, HD_MAX_HEAD_SIZE);
    if (self->heads % self->kv_heads)
        return bad_input((place){0}, "--kv-heads %zu does not divide --heads %zu", self->kv_heads,
                         self->heads);
    return FINE;
}

outcome recipe_complete(recipe *self, size_t ranks)
{
    self->kv_heads = self->kv_heads ? self->kv_heads : self->heads;
    self->hidden = self->hidden ? self->hidden : HIDDEN_PER_WIDTH * self->width;
    for (size_t i = 0; i < INGREDIENT_COUNT; i++)
        if (recipe_get(self, i) > ingredients[i].most)
            return bad_input((place){0}, "--%s: %.15g is more than the limit, %.15g",
                             ingredients[i].option, recipe_get(self, i), ingredients[i].most);
    if (!self->local_steps && (self->outer_rate != usual_recipe.outer_rate ||
                               self->outer_momentum != usual_recipe.outer_momentum))
        return bad_input((place){0}, "--outer-rate and --outer-momentum need --local-steps");
    if (self->decay && self->decay <= self->warmup)
        return bad_input((place){0}, "--decay %zu must come after --warmup %zu", self->decay,
                         self->warmup);
    if (self->batch < ranks)
        return bad_input((place){0}, "--batch %zu leaves some of the %zu ranks without a sequence",
                         self->batch, ranks);
    return check_heads(self);
}

double recipe_rate(const recipe *self, size_t step)
{
    if (step < self->warmup)
        return self->rate * (double)step / (double)self->warmup;
    if (!self->decay)
        return self->rate;
    double done = fmin((double)(step - self->warmup) / (double)(self->decay - self->warmup), 1);
    return self->rate * (1 - (1 - LAST_SHARE_OF_RATE) * (1 - cos(M_PI * done)) / 2);
}
