/* Prints cases' numbers, values and gradients as JSON, for `make check-models`. */
#include "cases.h"

#include <stdio.h>

static void print_tensor(hd_tensor tensor)
{
    printf("{\"complex\": %s, \"shape\": [", tensor.type == HD_C64 ? "true" : "false");
    for (uint32_t axis = 0; axis < tensor.rank; axis++)
        printf(axis ? ", %zu" : "%zu", tensor.shape[axis]);
    printf("], \"floats\": [");
    g_autofree float *floats = floats_of(tensor);
    for (size_t i = 0; i < float_count(&tensor); i++)
        printf(i ? ", %.9g" : "%.9g", floats[i]);
    printf("]}");
}

static void print_tensors(const char *key, const hd_tensor *tensors, size_t count)
{
    printf(", \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        printf("%s", i ? ", " : "");
        print_tensor(tensors[i]);
    }
    printf("]");
}

static void print_case(const model_case *of)
{
    case_data data = case_data_make(of);
    hd_tensor gradients[MOST_INPUTS];
    hd_variable *inputs[MOST_INPUTS] = {0};
    hd_tape_reset(props.tape);
    for (size_t i = 0; i < data.count; i++) {
        gradients[i] = zeros_like(data.inputs[i]);
        inputs[i] = hd_parameter(props.tape, data.inputs[i], INTO(gradients[i]));
    }
    hd_variable *result = of->model(inputs);
    assert_ok(hd_backward(props.tape, result, data.seed));
    printf("\"%s\": {\"value\": ", of->name);
    print_tensor(hd_value(result));
    printf(", \"seed\": ");
    print_tensor(data.seed);
    print_tensors("inputs", data.inputs, data.count);
    print_tensors("gradients", gradients, data.count);
    printf("}");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: print CONFIGURATION_TEXT WORD_IN_THE_NAMES\n", stderr);
        return 2;
    }
    void *config = argv[1];
    assert_ok(stage_open(&config));
    props_make();
    props.tape = new_tape();
    printf("{");
    for (size_t k = 0, printed = 0; k < case_count; k++) {
        if (!strstr(cases[k].name, argv[2]))
            continue;
        printf("%s", printed++ ? ",\n" : "");
        print_case(&cases[k]);
    }
    puts("}");
    hd_tape_free(props.tape);
    return stage_close(&config);
}
