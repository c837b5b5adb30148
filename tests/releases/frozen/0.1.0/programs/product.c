#include <heddle/tensor.h>
#include <stdio.h>

int main(void)
{
    /* Side by side: A is 2 by 3, B' is 2 by 3, and C is 2 by 2. */
    float all[2][8] = {{1, 2, 3, 1, 0, 1}, {4, 5, 6, 0, 1, 1}};
    hd_runtime *rt = NULL;
    hd_buffer *buffer = NULL;
    hd_via via = HD_VIA(.ops = NULL);
    bool failed = hd_open(NULL, &rt) || hd_ops_create(rt, &via.ops) ||
                  hd_buffer_wrap(rt, all, sizeof all, &buffer);
    hd_tensor whole = hd_tensor_of(buffer, 0, HD_F32, HD_SHAPE(2, 8));
    hd_gemm_desc product = {.a = hd_tensor_slice(whole, 1, 0, 3),
                            .b = hd_tensor_transpose(hd_tensor_slice(whole, 1, 3, 3), 0, 1),
                            .c = hd_tensor_slice(whole, 1, 6, 2),
                            .alpha = 1};
    failed = failed || hd_gemm(&via, &product) || hd_buffer_unwrap(buffer);
    if (failed)
        fprintf(stderr, "%s\n", hd_last_error()->message);
    else
        printf("%g %g / %g %g\n", all[0][6], all[0][7], all[1][6], all[1][7]);
    hd_ops_free(via.ops);
    return hd_close(rt) || failed;
}
