#include <heddle/autodiff.h>
#include <stdio.h>

int main(void)
{
    struct {
        float x[3][2], y[3], weights[2], gradient[2];
    } data = {.x = {{-1, 1}, {0, 1}, {1, 1}}, .y = {-1, 1, 3}};
    hd_runtime *rt = NULL;
    hd_buffer *buffer = NULL;
    hd_tape *tape = NULL;
    hd_via via = HD_VIA(.ops = NULL);
    bool failed = hd_open(NULL, &rt) || hd_ops_create(rt, &via.ops) ||
                  hd_buffer_wrap(rt, &data, sizeof data, &buffer) || hd_tape_create(&via, &tape);
    hd_tensor x = hd_tensor_of(buffer, 0, HD_F32, HD_SHAPE(3, 2));
    hd_tensor y = hd_tensor_of(buffer, 6 * sizeof(float), HD_F32, HD_SHAPE(3, 1));
    hd_tensor weights = hd_tensor_of(buffer, 9 * sizeof(float), HD_F32, HD_SHAPE(1, 2));
    hd_tensor gradient = hd_tensor_of(buffer, 11 * sizeof(float), HD_F32, HD_SHAPE(1, 2));
    hd_map_desc descend = {HD_SUBTRACT, .x = weights, .other = gradient, .y = weights};

    for (int step = 0; step < 20 && !failed; step++) {
        hd_variable *w = hd_parameter(tape, weights, (hd_gradient){.to = gradient});
        hd_variable *guess = hd_ad_linear(hd_constant(tape, x), w);
        hd_variable *miss = hd_ad_binary(HD_SUBTRACT, guess, hd_constant(tape, y));
        hd_variable *loss = hd_ad_fold(HD_MEAN, hd_ad_binary(HD_MULTIPLY, miss, miss), HD_ALL_AXES);
        failed = hd_backward(tape, hd_ad_affine(loss, 0.5f, 0), (hd_tensor){0}) ||
                 hd_map(&via, &descend);
        hd_tape_reset(tape);
    }
    failed = failed || hd_buffer_unwrap(buffer);
    if (failed)
        fprintf(stderr, "%s\n", hd_last_error()->message);
    else
        printf("y = %.2f x + %.2f\n", data.weights[0], data.weights[1]);
    hd_tape_free(tape);
    hd_ops_free(via.ops);
    return hd_close(rt) || failed;
}
