/* hd_gemm on square matrices of one type, from submission to completion. */
#include "must.h"
#include "product.h"

#include <heddle/tensor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct call {
    hd_runtime *runtime;
    hd_via via;
    hd_gemm_desc desc;
} call;

static hd_type parse_type(const char *name)
{
    static const hd_type types[] = {HD_F32, HD_F16, HD_BF16, HD_I8};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(name, hd_type_describe(types[i]).name) == 0)
            return types[i];
    die("TYPE must be f32, f16, bf16 or i8, not '%s'", name);
}

static hd_tensor wrap(const call *self, void *memory, hd_type type, size_t order)
{
    hd_buffer *buffer = NULL;
    must(hd_buffer_wrap(self->runtime, memory, order * hd_row_size(type, order), &buffer));
    return hd_tensor_of(buffer, 0, type, HD_SHAPE(order, order));
}

static hd_tensor factor(const call *self, float *values, hd_type type, size_t order)
{
    hd_rows_desc cast = {.x = wrap(self, values, HD_F32, order)};
    if (type == HD_F32)
        return cast.x;
    must(hd_tensor_create(self->runtime, type, HD_SHAPE(order, order), &cast.y));
    must(hd_convert(&self->via, &cast));
    return cast.y;
}

static void multiply(void *context)
{
    const call *self = context;
    must(hd_gemm(&self->via, &self->desc));
    must(hd_wait_all(self->runtime, HD_FOREVER));
}

int main(int argc, char **argv)
{
    hd_ops_stop_blas_threads();
    if (argc != 3)
        die("usage: %s ORDER TYPE", argv[0]);
    product work = product_create(argv[1]);
    hd_type type = parse_type(argv[2]);

    call self = {.via = HD_VIA(.ops = NULL), .desc.alpha = 1};
    must(hd_open(NULL, &self.runtime));
    must(hd_ops_create(self.runtime, &self.via.ops));
    must(hd_ops_prepare(self.via.ops, HD_OP_GEMM, type));
    self.desc.a = factor(&self, work.a, type, work.order);
    self.desc.b = factor(&self, work.b, type, work.order);
    self.desc.c = wrap(&self, work.c, hd_gemm_result_type(type), work.order);
    double gflops = product_gflops(&work, multiply, &self);
    must(hd_close(self.runtime));
    product_check(&work, type == HD_I8);
    printf("{\"gflops\": %.2f, \"kernel\": \"%s\"}\n", gflops, hd_ops_isa(self.via.ops));
    hd_ops_free(self.via.ops);
    product_free(&work);
    return EXIT_SUCCESS;
}
