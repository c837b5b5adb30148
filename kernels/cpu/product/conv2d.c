/* Convolution and its gradients, as GEMM on patches. Those are a matrix with a row for each weight
 * of a filter and a column for each pixel of the result, made one small part at a time.
 *
 * The parts and the jobs depend only on the shapes, so every sum has one order. */
#include "../gemm/tiles.h"

#include <math.h>

/* Of a part of the patches, which stays in the second cache. */
#define MOST_WEIGHTS ((size_t)192)
#define MOST_PIXELS ((size_t)256)
/* An odd number of cache lines keeps its rows in different sets. */
#define PATCH_PITCH (MOST_PIXELS + 16)
/* Of a job that finds the weights' gradient. */
#define MOST_FILTERS ((size_t)192)
/* Multiplications that make another block worthwhile. */
#define BLOCK_WORK (1 << 19)

enum {
    X,
    WEIGHTS,
    BIAS,
    Y,
    DY = BIAS,
    DX,
    DWEIGHTS,
    DBIAS
};

typedef struct layer {
    const hd_call *call;
    const hd_conv2d_args *args;
    const hd_operand *given;
    size_t images, channels, filters; /* the last two, of a group */
    size_t taps, weights;             /* of a filter: for one channel, and for all */
    size_t pixels, width;             /* of the result */
    bool is_pointwise;                /* an image is its own patches */
} layer;

/* Of one group's patches, in one image. */
typedef struct part {
    size_t image, group;
    span weights, pixels;
} part;

static layer layer_of(const hd_call *call)
{
    const hd_conv2d_args *args = call->args;
    const hd_operand *given = call->operands;
    size_t taps = (size_t)args->kernel[0] * args->kernel[1];
    size_t width = hd_conv2d_result_side(args, 1);
    return (layer){call,
                   args,
                   given,
                   given[X].planes,
                   given[X].rows / args->groups,
                   given[WEIGHTS].rows / args->groups,
                   taps,
                   given[WEIGHTS].width / sizeof(float),
                   hd_conv2d_result_side(args, 0) * width,
                   width,
                   taps == 1 && args->stride[0] == 1 && args->stride[1] == 1 && !args->padding[0] &&
                       !args->padding[1]};
}

static size_t length_of(span some)
{
    return some.end - some.begin;
}

static span span_from(size_t begin, size_t most, size_t end)
{
    return (span){begin, smaller(begin + most, end)};
}

static float *row_of(const layer *self, size_t operand, size_t image, size_t row)
{
    const hd_operand *of = &self->given[operand];
    return (float *)((char *)of->data + image * of->plane_pitch + row * of->pitch);
}

static bool adds_to(const layer *self, size_t operand)
{
    return self->args->flags & HD_ADDS_TO(operand - DX);
}

static gemm_factor factor_at(const float *start, size_t pitch, bool lines_are_rows)
{
    return (gemm_factor){(const char *)start, pitch, 0, sizeof(float), lines_are_rows};
}

/* The scratch holds a part of the patches, and then what GEMM needs. */
static size_t scratch_size(const hd_call *call)
{
    layer self = layer_of(call);
    size_t weights = smaller(self.weights, MOST_WEIGHTS);
    size_t pixels = smaller(self.pixels, MOST_PIXELS);
    return weights * PATCH_PITCH * sizeof(float) +
           gemm_multiply_scratch_size(ISA(gemm_for_floats), larger(weights, pixels),
                                      larger(larger(weights, pixels), self.filters));
}

static void multiply(const layer *self, gemm_problem product, bool adds)
{
    float *patches = self->call->scratch;
    product.result_type = HD_F32;
    product.alpha.f32 = 1;
    product.beta.f32 = adds;
    gemm_multiply(ISA(gemm_for_floats), &product,
                  patches + smaller(self->weights, MOST_WEIGHTS) * PATCH_PITCH);
}

/* Along an axis, the result's pixels for which that tap lies within the image. */
static span pixels_inside(const hd_conv2d_args *args, size_t axis, size_t tap)
{
    size_t shift = tap * args->dilation[axis], stride = args->stride[axis];
    size_t before = args->padding[axis], after = before + args->image[axis];
    return (span){before > shift ? pieces_of(before - shift, stride) : 0,
                  after > shift ? pieces_of(after - shift, stride) : 0};
}

INLINE void move_run(bool scatters, float *patch, float *image, size_t stride, size_t count)
{
    if (stride > 1 && scatters)
        for (size_t i = 0; i < count; i++)
            image[i * stride] += patch[i];
    else if (stride > 1)
        for (size_t i = 0; i < count; i++)
            patch[i] = image[i * stride];
    else if (scatters)
        EACH_VECTOR(at, lanes, count, {
            vfloat sum = vf_load_some(image + at, lanes, 0) + vf_load_some(patch + at, lanes, 0);
            vf_store_some(image + at, sum, lanes);
        });
    else
        EACH_VECTOR(at, lanes, count,
                    vf_store_some(patch + at, vf_load_some(image + at, lanes, 0), lanes));
}

/* Makes the patches from X or, if it `scatters`, adds them to where they came from in dX. */
INLINE void move_patches(const layer *self, const part *some, bool scatters)
{
    const hd_conv2d_args *args = self->args;
    size_t width = self->width, first_line = some->pixels.begin / width;
    size_t end_line = pieces_of(some->pixels.end, width);
    float *patch = self->call->scratch;
    for (size_t i = some->weights.begin; i < some->weights.end; i++, patch += PATCH_PITCH) {
        size_t down = i % self->taps / args->kernel[1], across = i % args->kernel[1];
        span lines = pixels_inside(args, 0, down), columns = pixels_inside(args, 1, across);
        float *image = row_of(self, scatters ? DX : X, some->image,
                              some->group * self->channels + i / self->taps);
        if (!scatters)
            memset(patch, 0, length_of(some->pixels) * sizeof(float));
        for (size_t line = larger(lines.begin, first_line); line < smaller(lines.end, end_line);
             line++) {
            size_t start = line * width;
            size_t begin = larger(start + columns.begin, some->pixels.begin);
            size_t end = smaller(start + smaller(columns.end, width), some->pixels.end);
            size_t y = line * args->stride[0] + down * args->dilation[0] - args->padding[0];
            size_t x =
                (begin - start) * args->stride[1] + across * args->dilation[1] - args->padding[1];
            if (begin < end)
                move_run(scatters, patch + (begin - some->pixels.begin),
                         image + y * args->image[1] + x, args->stride[1], end - begin);
        }
    }
}

static gemm_factor patches_of(const layer *self, const part *some, bool lines_are_weights)
{
    if (self->is_pointwise)
        return factor_at(
            row_of(self, X, some->image, some->group * self->channels + some->weights.begin) +
                some->pixels.begin,
            self->given[X].pitch, lines_are_weights);
    move_patches(self, some, false);
    return factor_at(self->call->scratch, PATCH_PITCH * sizeof(float), lines_are_weights);
}

/* A job is some pixels of one group's result, in one image. */
static hd_status conv2d(const hd_call *call)
{
    layer self = layer_of(call);
    const hd_operand *given = self.given;
    size_t runs = self.filters ? pieces_of(self.pixels, MOST_PIXELS) : 0,
           groups = self.args->groups;
    span mine = block_span(call, self.images * groups * runs, 1);
    for (size_t job = mine.begin; job < mine.end; job++) {
        part some = {job / runs / groups, job / runs % groups,
                     .pixels = span_from(job % runs * MOST_PIXELS, MOST_PIXELS, self.pixels)};
        size_t filter = some.group * self.filters, count = length_of(some.pixels);
        bool is_begun = given[BIAS].width || !self.weights;
        for (size_t i = filter; is_begun && i < filter + self.filters; i++) {
            float *y = row_of(&self, Y, some.image, i) + some.pixels.begin;
            vfloat bias = vf_splat(given[BIAS].width ? ((float *)given[BIAS].data)[i] : 0);
            EACH_VECTOR(at, lanes, count, vf_store_some(y + at, bias, lanes));
        }
        for (size_t i = 0; i < self.weights; i += MOST_WEIGHTS) {
            some.weights = span_from(i, MOST_WEIGHTS, self.weights);
            multiply(&self,
                     (gemm_problem){
                         .m = self.filters,
                         .n = count,
                         .k = length_of(some.weights),
                         .a = factor_at(row_of(&self, WEIGHTS, 0, filter) + i, given[WEIGHTS].pitch,
                                        true),
                         .b = patches_of(&self, &some, false),
                         .c = (char *)(row_of(&self, Y, some.image, filter) + some.pixels.begin),
                         .c_pitch = given[Y].pitch},
                     is_begun || i);
        }
    }
    return HD_OK;
}

static gemm_factor dy_of(const layer *self, const part *some, size_t filter, bool lines_are_filters)
{
    return factor_at(row_of(self, DY, some->image, some->group * self->filters + filter) +
                         some->pixels.begin,
                     self->given[DY].pitch, lines_are_filters);
}

static void add_to_image(const layer *self, const part *some)
{
    const float *weights = row_of(self, WEIGHTS, 0, some->group * self->filters);
    multiply(self,
             (gemm_problem){
                 .m = length_of(some->weights),
                 .n = length_of(some->pixels),
                 .k = self->filters,
                 .a = factor_at(weights + some->weights.begin, self->given[WEIGHTS].pitch, false),
                 .b = dy_of(self, some, 0, false),
                 .c = self->call->scratch,
                 .c_pitch = PATCH_PITCH * sizeof(float)},
             false);
    move_patches(self, some, true);
}

/* A job is some of one group's channels, in one image. */
static void find_dx(const layer *self)
{
    size_t step = larger(1, MOST_WEIGHTS / self->taps);
    size_t runs = pieces_of(self->channels, step), groups = self->args->groups;
    span mine = block_span(self->call, self->images * groups * runs, 1);
    for (size_t job = mine.begin; job < mine.end; job++) {
        part some = {job / runs / groups, .group = job / runs % groups};
        span channels = span_from(job % runs * step, step, self->channels);
        for (size_t i = channels.begin; !adds_to(self, DX) && i < channels.end; i++)
            memset(row_of(self, DX, some.image, some.group * self->channels + i), 0,
                   self->given[DX].width);
        size_t end = channels.end * self->taps;
        for (size_t pixel = 0; self->filters && pixel < self->pixels; pixel += MOST_PIXELS)
            for (size_t i = channels.begin * self->taps; i < end; i += MOST_WEIGHTS) {
                some.pixels = span_from(pixel, MOST_PIXELS, self->pixels);
                some.weights = span_from(i, MOST_WEIGHTS, end);
                add_to_image(self, &some);
            }
    }
}

/* A job is some weights of some of one group's filters, summed over all the images. */
static void find_dweights(const layer *self)
{
    /* Even a small layer should have several. */
    size_t step = smaller(round_up(pieces_of(self->weights, 6), 32), MOST_WEIGHTS);
    size_t across = pieces_of(self->weights, step);
    size_t in_group = across * pieces_of(self->filters, MOST_FILTERS);
    span mine = block_span(self->call, self->args->groups * in_group, 1);
    for (size_t job = mine.begin; job < mine.end; job++) {
        part some = {.group = job / in_group,
                     .weights = span_from(job % across * step, step, self->weights)};
        span filters =
            span_from(job % in_group / across * MOST_FILTERS, MOST_FILTERS, self->filters);
        gemm_problem product = {
            .m = length_of(filters),
            .n = length_of(some.weights),
            .c = (char *)(row_of(self, DWEIGHTS, 0, some.group * self->filters + filters.begin) +
                          some.weights.begin),
            .c_pitch = self->given[DWEIGHTS].pitch};
        for (size_t i = 0; !adds_to(self, DWEIGHTS) && i < product.m; i++)
            memset(product.c + i * product.c_pitch, 0, product.n * sizeof(float));
        for (; some.image < self->images; some.image++)
            for (size_t pixel = 0; pixel < self->pixels; pixel += MOST_PIXELS) {
                some.pixels = span_from(pixel, MOST_PIXELS, self->pixels);
                product.k = length_of(some.pixels);
                product.a = dy_of(self, &some, filters.begin, true);
                product.b = patches_of(self, &some, true);
                multiply(self, product, true);
            }
    }
}

static void find_dbias(const layer *self)
{
    float *dbias = self->given[DBIAS].data;
    span mine = block_span(self->call, self->given[DY].rows, 1);
    for (size_t filter = mine.begin; filter < mine.end; filter++) {
        double sum = adds_to(self, DBIAS) ? dbias[filter] : 0;
        for (size_t image = 0; image < self->images; image++) {
            const float *dy = row_of(self, DY, image, filter);
            vfloat sums = vf_zero();
            EACH_VECTOR(at, lanes, self->pixels, sums += vf_load_some(dy + at, lanes, 0));
            sum += vf_sum(sums);
        }
        dbias[filter] = (float)sum;
    }
}

static hd_status conv2d_backward(const hd_call *call)
{
    layer self = layer_of(call);
    if (self.given[DX].width)
        find_dx(&self);
    if (self.given[DWEIGHTS].width)
        find_dweights(&self);
    if (self.given[DBIAS].width)
        find_dbias(&self);
    return HD_OK;
}

static uint32_t conv2d_blocks(const hd_call *call, uint32_t workers)
{
    layer self = layer_of(call);
    /* The additions stand for the time that moving the patches and the result takes. */
    double work = (double)self.images * self.args->groups * (double)self.pixels *
                  (double)(self.filters + 16) * (double)(self.weights + 8);
    return blocks_for((size_t)fmin(work / BLOCK_WORK, workers), workers);
}

const cpu_kernel ISA(conv2d_kernels)[] = {
    {HD_OP_CONV2D, .run = conv2d, .scratch_size = scratch_size, .blocks = conv2d_blocks},
    {HD_OP_CONV2D_BACKWARD, .run = conv2d_backward, .scratch_size = scratch_size,
     .blocks = conv2d_blocks},
    {0},
};
