/* Every operation's gradient against central differences, in every way of running it. */
#include "cases.h"

#include <heddle/graph.h>

#include <math.h>

#define STEP (1.0F / 256)
/* Of the input's largest derivative, or of 1. */
#define TOLERANCE 2e-3
#define ALREADY_THERE 2.0F

/* How a case is run. */
enum {
    ADDING = 1,
    STRIDED = 2, /* the inputs, the seed and the gradients */
    RECOMPUTED = 4,
    RECORDED = 8,
    WATCHED = 16, /* the inputs are results, not leaves */
    TAKEN = 32,
};

/* For each case, input and float: the derivative of the seed's dot product with the result. */
static double *(*slopes)[MOST_INPUTS];

static double *measure_slopes(const case_data *data, size_t input)
{
    hd_tensor x = data->inputs[input];
    g_autofree float *floats = floats_of(x);
    double *found = g_new0(double, float_count(&x));
    for (size_t i = 0; i < float_count(&x); i++) {
        float held = floats[i];
        for (int sign = -1; sign <= 1; sign += 2) {
            floats[i] = held + (float)sign * STEP;
            set_floats(x, floats);
            found[i] += sign * dot(case_value(data), data->seed) / (2 * STEP);
        }
        floats[i] = held;
    }
    set_floats(x, floats);
    return found;
}

static int open_with_props(void **state)
{
    int status = stage_open(state);
    props_make();
    props.tape = new_tape();
    return status;
}

static int close_with_props(void **state)
{
    hd_tape_free(props.tape);
    return stage_close(state);
}

static int measure_all(void **unused)
{
    (void)unused;
    void *config = "devices = ({ plugin = \"cpu\"; workers = 1; });";
    int status = open_with_props(&config);
    slopes = g_malloc0_n(case_count, sizeof *slopes);
    for (size_t k = 0; k < case_count; k++) {
        case_data data = case_data_make(&cases[k]);
        for (size_t i = 0; i < data.count; i++)
            slopes[k][i] = measure_slopes(&data, i);
    }
    return status | close_with_props(&config);
}

static int forget_all(void **unused)
{
    (void)unused;
    for (size_t k = 0; k < case_count; k++)
        for (size_t i = 0; i < MOST_INPUTS; i++)
            g_free(slopes[k][i]);
    g_free(slopes);
    return 0;
}

/* The same numbers, with the axes in reverse order in memory and gaps between the elements. */
static hd_tensor strided_copy(hd_tensor x)
{
    hd_tensor copy = x;
    copy.buffer = ZEROS(x.type, 2 * count_of(&x) + 1).buffer;
    copy.offset = hd_type_size(x.type);
    for (size_t axis = 0, stride = 2 * copy.offset; axis < x.rank; stride *= x.shape[axis++])
        copy.strides[axis] = stride;
    g_autofree float *floats = floats_of(x);
    set_floats(copy, floats);
    return copy;
}

typedef struct run {
    case_data data;
    unsigned how;
    hd_tensor gradients[MOST_INPUTS]; /* absent for a constant */
    hd_variable *inputs[MOST_INPUTS];
} run;

static hd_variable *whole_model(hd_variable *first, void *context)
{
    const run *self = context;
    assert_ptr_equal(first, self->inputs[0]);
    return self->data.of->model(self->inputs);
}

/* It then scribbles on the gradient, as it may. */
static hd_status take(const hd_via *how, hd_tensor gradient, void *destination)
{
    g_autofree float *floats = floats_of(gradient);
    assert_ptr_equal(how->ops, via.ops);
    set_floats(*(hd_tensor *)destination, floats);
    set_all(gradient, NAN);
    return HD_OK;
}

static void submit_step(run *self)
{
    hd_tape_reset(props.tape);
    for (size_t i = 0; i < self->data.count; i++) {
        hd_tensor value = self->data.inputs[i];
        hd_gradient gradient = {self->gradients[i], self->how & ADDING};
        if (self->how & WATCHED) {
            hd_variable *leaf = hd_parameter(props.tape, value, INTO(zeros_like(value)));
            self->inputs[i] = hd_ad_watch(hd_ad_affine(leaf, 1, 0), gradient);
        } else if (self->how & TAKEN) {
            self->inputs[i] = hd_parameter_taken(props.tape, value, take, &self->gradients[i]);
        } else {
            self->inputs[i] = hd_parameter(props.tape, value, gradient);
        }
    }
    hd_variable *result = self->how & RECOMPUTED
                              ? hd_ad_recompute(whole_model, self->inputs[0], self)
                              : whole_model(self->inputs[0], self);
    assert_ok(hd_backward(props.tape, result, self->data.seed));
}

static void replay_step(run *self)
{
    hd_buffer *buffers[5 + 2 * MOST_INPUTS] = {props.indices.buffer, props.targets.buffer,
                                               props.tokens.buffer, props.frequencies.buffer,
                                               self->data.seed.buffer};
    size_t count = 5;
    for (size_t i = 0; i < self->data.count; i++) {
        buffers[count++] = self->data.inputs[i].buffer;
        buffers[count++] = self->gradients[i].buffer;
    }
    hd_via recording = via;
    hd_tape *eager = props.tape;
    assert_ok(hd_graph_begin(runtime, &(hd_graph_desc){.buffers = buffers, .buffer_count = count},
                             &recording.record));
    assert_ok(hd_tape_create(&recording, &props.tape));
    submit_step(self);
    hd_tape_free(props.tape);
    props.tape = eager;
    assert_ok(hd_graph_end(recording.record));
    assert_ok(hd_replay(runtime,
                        &(hd_replay_desc){recording.record, buffers, .buffer_count = count}, NULL));
    hd_graph_drop(recording.record);
}

static void compare(const run *self, size_t input)
{
    const double *wanted = slopes[self->data.of - cases][input];
    size_t count = float_count(&self->gradients[input]);
    g_autofree float *found = floats_of(self->gradients[input]);
    double largest = 1;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(wanted[i]));
    for (size_t i = 0; i < count; i++) {
        double added = found[i] - (self->how & ADDING ? ALREADY_THERE : 0);
        if (!(fabs(added - wanted[i]) <= TOLERANCE * largest))
            fail_msg("%s, run in way %u: float %zu of gradient %zu is %g, but differences give %g",
                     self->data.of->name, self->how, i, input, added, wanted[i]);
    }
}

/* `chosen` has a bit for each input that is a parameter. */
static void check(const case_data *data, unsigned how, unsigned chosen)
{
    run self = {.data = *data, .how = how};
    for (size_t i = 0; i < data->count; i++) {
        if (how & STRIDED)
            self.data.inputs[i] = strided_copy(data->inputs[i]);
        if (!(chosen >> i & 1))
            continue;
        self.gradients[i] = (how & STRIDED ? strided_copy : zeros_like)(data->inputs[i]);
        set_all(self.gradients[i], how & ADDING ? ALREADY_THERE : NAN);
    }
    if (how & STRIDED)
        self.data.seed = strided_copy(data->seed);
    g_autofree float *seed = floats_of(self.data.seed);
    (how & RECORDED ? replay_step : submit_step)(&self);
    for (size_t i = 0; i < data->count; i++)
        if (chosen >> i & 1)
            compare(&self, i);
    g_autofree float *seed_afterwards = floats_of(self.data.seed);
    assert_memory_equal(seed, seed_afterwards, float_count(&data->seed) * sizeof(float));
}

static void check_every_case(unsigned how)
{
    for (size_t k = 0; k < case_count; k++) {
        case_data data = case_data_make(&cases[k]);
        check(&data, how, ~0U);
    }
}

static void gradients_match(void **state)
{
    (void)state;
    check_every_case(0);
}

static void they_match_when_added_or_strided(void **state)
{
    (void)state;
    check_every_case(ADDING);
    check_every_case(STRIDED);
    check_every_case(ADDING | STRIDED);
}

static void they_match_for_intermediate_values(void **state)
{
    (void)state;
    check_every_case(WATCHED);
    check_every_case(WATCHED | ADDING | RECOMPUTED);
}

static void they_match_when_taken(void **state)
{
    (void)state;
    check_every_case(TAKEN);
    check_every_case(TAKEN | STRIDED | RECOMPUTED);
}

static void they_match_when_recomputed_or_replayed(void **state)
{
    (void)state;
    check_every_case(RECOMPUTED);
    check_every_case(RECORDED);
    check_every_case(RECORDED | RECOMPUTED | ADDING);
}

static void each_matches_when_the_others_are_constants(void **state)
{
    (void)state;
    for (size_t k = 0; k < case_count; k++) {
        case_data data = case_data_make(&cases[k]);
        for (size_t i = 0; i < data.count && data.count > 1; i++)
            check(&data, 0, 1U << i);
    }
}

#define ON(test, config)                                                       \
    {                                                                          \
#test " with " config, test, open_with_props, close_with_props, config \
    }
#define CPUS "devices = ({ plugin = \"cpu\"; workers = 3; });"

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(gradients_match, CPUS),
        ON(gradients_match, CPUS "scheduler = \"fifo\";"),
        ON(gradients_match, CPUS "scheduler = \"heft\";"),
        ON(gradients_match, CPUS "scheduler = { plugin = \"debug\"; order = \"reverse\"; }; "
                                 "runtime = { check_access = true; };"),
        ON(gradients_match, "devices = [ \"ascend-sim\" ];"),
        ON(gradients_match, "devices = [ \"cpu\", \"ascend-sim\" ]; scheduler = \"fifo\";"),
        ON(they_match_when_added_or_strided, CPUS),
        ON(they_match_for_intermediate_values, CPUS),
        ON(they_match_when_taken, CPUS),
        ON(they_match_when_recomputed_or_replayed, CPUS),
        ON(each_matches_when_the_others_are_constants, CPUS),
    };
    return cmocka_run_group_tests(tests, measure_all, forget_all);
}
