#include "moves.h"

/* All the operands of one task lie within this many bytes for each element. */
#define MOST_ELEMENT_BYTES 32

size_t tensor_count(const hd_tensor *tensor)
{
    size_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

bool tensor_is_nested(const hd_tensor *tensor, uint32_t packed_axes)
{
    size_t span = hd_type_size(tensor->type);
    for (uint32_t axis = tensor->rank; axis-- && !tensor_is_empty(tensor);) {
        if (tensor_steps(tensor, axis) == 1)
            continue;
        size_t stride = tensor->strides[axis];
        if (axis + packed_axes >= tensor->rank ? stride != span : stride < span)
            return false;
        span += (tensor_steps(tensor, axis) - 1) * stride;
    }
    return true;
}

bool tensor_is_packed(const hd_tensor *tensor)
{
    return tensor_is_nested(tensor, HD_MAX_RANK);
}

hd_tensor tensor_as_floats(hd_tensor tensor, uint32_t rank, const size_t *extents)
{
    return hd_tensor_of(tensor.buffer, tensor.offset, HD_F32, rank, extents);
}

/* With a further axis, for the two parts of each number. */
static hd_tensor in_parts(hd_tensor tensor)
{
    tensor.type = HD_F32;
    tensor.shape[tensor.rank] = 2;
    tensor.strides[tensor.rank++] = sizeof(float);
    return tensor;
}

static hd_status move_complex_into(const site *at, hd_tensor from, hd_gradient to)
{
    if (from.rank < HD_MAX_RANK)
        return move_into(at, in_parts(from), (hd_gradient){in_parts(to.to), to.adds});
    hd_status status = HD_OK;
    for (size_t i = 0; i < from.shape[0] && status == HD_OK; i++)
        status = move_complex_into(at, hd_tensor_select(from, 0, i),
                                   (hd_gradient){hd_tensor_select(to.to, 0, i), to.adds});
    return status;
}

hd_status move_into(const site *at, hd_tensor from, hd_gradient to)
{
    if (from.type == HD_C64)
        return move_complex_into(at, from, to);
    return to.adds ? SUBMIT(at, hd_map_backward, hd_map_backward_desc, .function = HD_AFFINE,
                            .dy = from, .dx = to, .alpha = 1)
                   : SUBMIT(at, hd_convert, hd_rows_desc, .x = from, .y = to.to);
}

/* The elements that one task takes of `count`, from `first` on. */
static size_t piece_length(const site *at, size_t first, size_t count)
{
    size_t most = MAX(ops_task_bytes(at->tape->via.ops) / MOST_ELEMENT_BYTES, 1);
    return MIN(most, count - first);
}

static hd_region piece_of(const hd_tensor *tensor, size_t first, size_t length)
{
    size_t size = hd_type_size(tensor->type);
    return hd_range(tensor->buffer, tensor->offset + first * size, length * size);
}

static hd_status submit_own(const site *at, own_kernel which, hd_task_desc desc)
{
    const hd_via *via = &at->tape->via;
    desc.priority = via->priority;
    desc.where = via->where;
    desc.scope = via->scope;
    desc.record = via->record;
    return ops_submit_own(via->ops, which, at->file, at->line, desc);
}

static hd_status fill_if(const site *at, hd_tensor tensor, float value, const hd_region *gate)
{
    const float args[] = {value, tensor.type == HD_C64 ? 0 : value};
    hd_status status = HD_OK;
    for (size_t first = 0, count = tensor_count(&tensor), length; first < count && !status;
         first += length) {
        length = piece_length(at, first, count);
        status = submit_own(at, OWN_FILL,
                            (hd_task_desc){HD_USES(hd_write(piece_of(&tensor, first, length))),
                                           HD_ARGS(&args), .gate = gate});
    }
    return status;
}

hd_status move_fill(const site *at, hd_tensor tensor, float value)
{
    return fill_if(at, tensor, value, NULL);
}

hd_status move_elide(const site *at, hd_tensor tensor)
{
    share zero;
    hd_status status = pool_take(&at->tape->pool, &(hd_tensor){.type = HD_F32}, &zero);
    if (status)
        return status;
    hd_region gate = piece_of(&zero.tensor, 0, 1);
    if (!(status = move_fill(at, zero.tensor, 0)))
        status = fill_if(at, tensor, 0, &gate);
    pool_give_back(&at->tape->pool, &zero);
    return status;
}

hd_status move_complex(const site *at, const complex_move *move)
{
    const hd_tensor *tensors[] = {&move->a, &move->b, &move->dy, &move->result.to};
    hd_status status = HD_OK;
    for (size_t first = 0, count = tensor_count(&move->result.to), length; first < count && !status;
         first += length) {
        length = piece_length(at, first, count);
        hd_use uses[G_N_ELEMENTS(tensors)];
        for (size_t i = 0; i < G_N_ELEMENTS(tensors); i++)
            uses[i] = hd_read(tensors[i]->buffer ? piece_of(tensors[i], first, length)
                                                 : hd_range(move->result.to.buffer, 0, 0));
        uses[G_N_ELEMENTS(uses) - 1].mode = move->result.adds ? HD_COMMUTE : HD_WRITE;
        complex_map_args args = {move->function,         (uint32_t)length, move->is_of_b,
                                 move->result.adds != 0, move->alpha,      move->beta};
        status = submit_own(at, OWN_COMPLEX_MAP,
                            (hd_task_desc){.uses = uses, G_N_ELEMENTS(uses), HD_ARGS(&args)});
    }
    return status;
}
