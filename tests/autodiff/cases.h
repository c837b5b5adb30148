/* Small models, which between them have every operation. */
#ifndef HEDDLE_TESTS_AUTODIFF_CASES_H
#define HEDDLE_TESTS_AUTODIFF_CASES_H

#include "numbers.h"

#define MOST_INPUTS 4

typedef struct input_kind {
    hd_type type; /* 0 past the last input */
    bool is_positive;
    uint32_t rank;
    size_t shape[HD_MAX_RANK];
} input_kind;

typedef struct model_case {
    const char *name;
    hd_variable *(*model)(hd_variable *const *inputs);
    input_kind inputs[MOST_INPUTS];
} model_case;

extern const model_case cases[];
extern const size_t case_count;

/* What the models take besides their inputs. */
typedef struct case_props {
    hd_tensor indices, targets, tokens, frequencies;
    hd_tape *tape;
} case_props;
extern case_props props;
/* On the stage. The tape is left to the caller. */
void props_make(void);

/* A case's numbers. Those of one case are the same on every stage. */
typedef struct case_data {
    const model_case *of;
    size_t count;
    hd_tensor inputs[MOST_INPUTS];
    hd_tensor seed;
} case_data;
case_data case_data_make(const model_case *of);
/* Resets the props' tape, and runs the model on constants. */
hd_tensor case_value(const case_data *data);

/* a b + factor c, as an operation of the program's. */
hd_variable *product_plus(hd_variable *a, hd_variable *b, hd_variable *c, float factor);

#endif
