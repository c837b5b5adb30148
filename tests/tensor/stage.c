#include "stage.h"

hd_runtime *runtime;
hd_via via;
static GRand *dice;

int stage_open(void **state)
{
    runtime = *state ? open_configured("%s", (char *)*state) : open_runtime("\"ws\"", 2, "");
    dice = g_rand_new_with_seed(1);
    via = (hd_via)HD_VIA(.ops = NULL);
    return (int)hd_ops_create(runtime, &via.ops);
}

int stage_close(void **state)
{
    (void)state;
    g_rand_free(dice);
    hd_ops_free(via.ops);
    return (int)hd_close(runtime);
}

size_t draw(size_t bound)
{
    return (size_t)g_rand_int_range(dice, 0, (gint32)bound);
}

void draw_from(uint32_t seed)
{
    g_rand_set_seed(dice, seed);
}

dims draw_dims(uint32_t least_rank)
{
    dims drawn = {.rank = least_rank + (uint32_t)draw(HD_MAX_RANK + 1 - least_rank)};
    for (uint32_t axis = 0; axis < drawn.rank; axis++)
        drawn.shape[axis] = draw(30) ? 1 + draw(5) : 0;
    if (drawn.rank && !draw(4))
        drawn.shape[draw(drawn.rank)] = 33 + draw(30);
    return drawn;
}

dims narrowed(dims full, uint32_t count)
{
    uint32_t dropped = (uint32_t)draw(count + 1);
    dims less = {.rank = full.rank - dropped};
    for (uint32_t axis = dropped; axis < full.rank; axis++)
        less.shape[axis - dropped] = axis < count && !draw(3) ? 1 : full.shape[axis];
    return less;
}

hd_tensor zeros(hd_type type, uint32_t rank, const size_t *shape)
{
    hd_tensor tensor;
    assert_ok(hd_tensor_create(runtime, type, rank, shape, &tensor));
    return tensor;
}

hd_tensor dense_noise(uint32_t rank, const size_t *shape)
{
    hd_tensor tensor = zeros(HD_F32, rank, shape);
    hd_access access = acquire(runtime, hd_write(tensor.buffer));
    for (size_t i = 0; i < count_of(&tensor); i++)
        ((float *)access.operand.data)[i] = (float)draw(9) - 4;
    assert_ok(hd_release(runtime, &access));
    return tensor;
}

hd_tensor scattered(uint32_t rank, const size_t *shape, uint32_t first_dense)
{
    uint32_t order[HD_MAX_RANK] = {0, 1, 2, 3};
    for (uint32_t at = 0; at < rank; at++) {
        uint32_t end = at < first_dense ? MIN(first_dense, rank) : rank;
        uint32_t other = draw(2) ? at : at + (uint32_t)draw(end - at);
        uint32_t held = order[at];
        order[at] = order[other];
        order[other] = held;
    }
    hd_tensor tensor = {.offset = draw(3) * sizeof(float), .type = HD_F32, .rank = rank};
    size_t size = first_dense < rank || draw(3) ? 1 : 2;
    for (uint32_t at = rank; at--;) {
        tensor.shape[order[at]] = shape[order[at]];
        tensor.strides[order[at]] = size * sizeof(float);
        size = size * MAX(shape[order[at]], 1) + (draw(3) ? 0 : 1 + draw(3));
    }
    tensor.buffer = DENSE(size + 2).buffer;
    return tensor;
}

size_t count_of(const hd_tensor *tensor)
{
    size_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

size_t offset_of(const hd_tensor *tensor, size_t number)
{
    size_t offset = tensor->offset;
    for (uint32_t axis = tensor->rank; axis--; number /= tensor->shape[axis])
        offset += number % tensor->shape[axis] * tensor->strides[axis];
    return offset;
}

double *values_of(hd_tensor tensor)
{
    hd_access access = acquire(runtime, hd_read(tensor.buffer));
    double *values = g_new0(double, count_of(&tensor) + 1);
    for (size_t i = 0; i < count_of(&tensor); i++) {
        hd_scalar element = {0};
        memcpy(&element, (char *)access.operand.data + offset_of(&tensor, i), sizeof(float));
        values[i] = hd_scalar_value(tensor.type, element);
    }
    assert_ok(hd_release(runtime, &access));
    return values;
}

void set_indices(hd_tensor tensor, const int32_t *values)
{
    hd_access access = acquire(runtime, hd_readwrite(tensor.buffer));
    for (size_t i = 0; i < count_of(&tensor); i++)
        memcpy((char *)access.operand.data + offset_of(&tensor, i), &values[i], sizeof values[i]);
    assert_ok(hd_release(runtime, &access));
}

uint64_t next_task_number(void)
{
    hd_task task;
    hd_use nothing = hd_write(hd_range(DENSE(1).buffer, 0, 0));
    hd_plain_args args = {sizeof args, .type = HD_F32};
    assert_ok(hd_ops_submit(
        via.ops, HD_OP_SOFTMAX,
        &(hd_task_desc){HD_USES(hd_read(nothing.region), nothing), HD_ARGS(&args)}, &task));
    return task.id;
}

uint64_t tasks_since(uint64_t number)
{
    uint64_t next = next_task_number();
    return next - number - (next_task_number() - next);
}
