/* Convolution and its gradients. */
#include "reference.h"

#include <stdlib.h>

typedef struct layer {
    const hd_conv2d_args *args;
    matrix x, weights;
    size_t channels, filters; /* of a group */
    size_t result_width;
} layer;

static layer layer_of(const hd_call *call)
{
    const hd_conv2d_args *args = call->args;
    matrix x = operand(call, 0, HD_F32);
    matrix weights = operand(call, 1, HD_F32);
    return (layer){args,
                   x,
                   weights,
                   x.rows / args->groups,
                   weights.rows / args->groups,
                   hd_conv2d_result_side(args, 1)};
}

/* What a filter's weight multiplies, for a pixel of the result. */
typedef struct source {
    bool is_inside;
    size_t channel, pixel;
} source;

static source source_of(const layer *in, size_t filter, size_t weight, size_t pixel)
{
    const hd_conv2d_args *args = in->args;
    const size_t of_result[] = {pixel / in->result_width, pixel % in->result_width};
    const size_t of_kernel[] = {weight / args->kernel[1] % args->kernel[0],
                                weight % args->kernel[1]};
    source found = {true, .channel = filter / in->filters * in->channels +
                                     weight / args->kernel[1] / args->kernel[0]};
    for (size_t axis = 0; axis < 2; axis++) {
        size_t padded =
            of_result[axis] * args->stride[axis] + of_kernel[axis] * args->dilation[axis];
        found.is_inside &=
            padded >= args->padding[axis] && padded - args->padding[axis] < args->image[axis];
        found.pixel = found.pixel * args->image[axis] + padded - args->padding[axis];
    }
    return found;
}

static double pixel_at(const layer *in, size_t image, source from)
{
    return from.is_inside ? matrix_at(&in->x, image, from.channel, from.pixel) : 0;
}

hd_status reference_conv2d(const hd_call *call)
{
    layer in = layer_of(call);
    matrix bias = operand(call, 2, HD_F32);
    matrix y = operand(call, 3, HD_F32);
    for (size_t image = 0; image < y.planes; image++)
        for (size_t filter = 0; filter < y.rows; filter++)
            for (size_t pixel = 0; pixel < y.columns; pixel++) {
                double sum = element_or(&bias, filter, 0);
                for (size_t i = 0; i < in.weights.columns; i++)
                    sum += matrix_at(&in.weights, 0, filter, i) *
                           pixel_at(&in, image, source_of(&in, filter, i, pixel));
                matrix_put(&y, image, filter, pixel, sum);
            }
    return HD_OK;
}

/* Each term of the forward sums gives one to dx and one to the weights' gradient. */
static void image_backward(const layer *in, const matrix *dy, size_t image, double *dx,
                           double *dweights, double *dbias)
{
    for (size_t filter = 0; filter < dy->rows; filter++)
        for (size_t pixel = 0; pixel < dy->columns; pixel++) {
            double change = matrix_at(dy, image, filter, pixel);
            dbias[filter] += change;
            for (size_t i = 0; i < in->weights.columns; i++) {
                source from = source_of(in, filter, i, pixel);
                dweights[filter * in->weights.columns + i] += change * pixel_at(in, image, from);
                if (from.is_inside)
                    dx[from.channel * in->x.columns + from.pixel] +=
                        change * matrix_at(&in->weights, 0, filter, i);
            }
        }
}

static void put_plane(const hd_call *call, uint32_t number, size_t plane, const double *sums)
{
    matrix to = operand(call, 3 + number, HD_F32);
    for (size_t i = 0; i < to.rows * to.columns; i++)
        gradient_put(call, number, &to, plane, i / to.columns, i % to.columns, sums[i]);
}

hd_status reference_conv2d_backward(const hd_call *call)
{
    layer in = layer_of(call);
    matrix dy = operand(call, 2, HD_F32);
    size_t in_image = in.x.rows * in.x.columns;
    size_t weights = in.weights.rows * in.weights.columns;
    double *dx = calloc(in_image + weights + dy.rows + 1, sizeof *dx);
    if (!dx)
        return call->fail("out of memory for the gradient of an image");
    double *dweights = dx + in_image;
    double *dbias = dweights + weights;
    for (size_t image = 0; image < dy.planes; image++) {
        memset(dx, 0, in_image * sizeof *dx);
        image_backward(&in, &dy, image, dx, dweights, dbias);
        put_plane(call, 0, image, dx);
    }
    put_plane(call, 1, 0, dweights);
    put_plane(call, 2, 0, dbias);
    free(dx);
    return HD_OK;
}
