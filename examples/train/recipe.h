/* All that decides the numbers of a run, besides its text. */
#ifndef EXAMPLES_TRAIN_RECIPE_H
#define EXAMPLES_TRAIN_RECIPE_H

#include "../common/options.h"

#define MOST_STEPS ((size_t)1 << 24) /* AdamW gets a step's number as an f32 */

typedef struct recipe {
    size_t layers, width, heads, kv_heads, hidden, context;
    size_t seed, batch;
    double rate;
    size_t warmup, decay;
    double weight_decay;
    size_t local_steps; /* 0 without DiLoCo */
    double outer_rate, outer_momentum;
    uint64_t given; /* a bit for each ingredient that the user or a checkpoint chose */
} recipe;

/* A field of the recipe: an option, a key of checkpoints, and a result. */
typedef struct ingredient {
    const char *option;
    const char *key;
    const char *help;
    size_t offset;
    double least, most;
    bool is_real;
    bool is_fixed; /* a resumed run cannot change it */
} ingredient;

#define INGREDIENT_COUNT 15
extern const ingredient ingredients[INGREDIENT_COUNT];

extern const recipe usual_recipe;

double recipe_get(const recipe *self, size_t index);
/* Marks it as given. */
void recipe_set(recipe *self, size_t index, double value);
static inline bool recipe_has(const recipe *self, size_t index)
{
    return self->given >> index & 1;
}
/* The option that sets an ingredient of `self`. */
setting recipe_option(recipe *self, size_t index, bool *given);

/* Works out the sizes that follow from others, and refuses what makes no sense. */
outcome recipe_complete(recipe *self, size_t ranks);

/* The learning rate of a step, from 1. It does not depend on where the run stops, so a run can be
 * made longer. */
double recipe_rate(const recipe *self, size_t step);

/* Where a step's random numbers start. Those of step 0 make the first weights. */
static inline uint64_t recipe_stream(const recipe *self, size_t step)
{
    return (uint64_t)self->seed << 32 | step;
}

#endif
