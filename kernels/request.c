/* The checks that all operators share. */
#include "operator.h"

#include <stdarg.h>
#include <stdio.h>

hd_status request_refuse(const request *task, const char *format, ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (!task->file)
        return hd_set_error(HD_INVALID, "%s is refused: %s", task->op->name, reason);
    return hd_set_error(HD_INVALID, "%s, submitted at %s:%d, is refused: %s", task->op->name,
                        task->file, task->line, reason);
}

static hd_status read_args(request *task, const hd_task_desc *desc)
{
    const operator_desc *op = task->op;
    args_head *head = &task->args.head;
    size_t given = desc->args ? desc->args_size : 0;
    if (given < op->args_size)
        return request_refuse(task, "its arguments take %zu bytes, not %zu", op->args_size, given);
    const hd_call carrier = {.args = desc->args, .args_size = given};
    bool known = hd_operator_args(&carrier, &task->args, op->args_size);
    if (head->size != given)
        return request_refuse(task, "its arguments take %zu bytes, but their `size` is %u", given,
                              head->size);
    if (!known || head->reserved)
        return request_refuse(task, "its arguments set a field that Heddle %s does not have",
                              hd_version());
    task->element_size = hd_type_size(head->type);
    if (!task->element_size)
        return request_refuse(task, "%u is not an element type", head->type);
    if (head->flags & ~op->flags)
        return request_refuse(task, "it does not take the flags 0x%x", head->flags & ~op->flags);
    head->size = (uint32_t)op->args_size;
    return HD_OK;
}

static hd_status check_mode(const request *task, size_t index)
{
    const char *name = task->op->operands[index].name;
    operand_role role = task->op->operands[index].role;
    hd_mode mode = task->uses[index].mode;
    bool updates = mode == HD_READWRITE || mode == HD_COMMUTE || mode == HD_REDUCE;
    if (role == OPERAND_INPUT && mode != HD_READ)
        return request_refuse(task, "%s is only read, so its use must be hd_read", name);
    if (role == OPERAND_UPDATED && !updates)
        return request_refuse(task, "%s is changed in place, so it needs hd_readwrite", name);
    if (role != OPERAND_INPUT && !updates && mode != HD_WRITE)
        return request_refuse(task, "%s is written, so it needs hd_write or hd_readwrite", name);
    return HD_OK;
}

/* With its true width, and no pitch where it means nothing. */
static hd_region spelt_out(hd_region region)
{
    if (region.width == HD_WHOLE && !region.offset && !region.rows && !region.planes)
        region = hd_range(region.buffer, 0, hd_buffer_size(region.buffer));
    if (region.rows <= 1)
        region.pitch = 0;
    if (region.planes <= 1)
        region.plane_pitch = 0;
    return region;
}

static hd_status read_shape(request *task, size_t index)
{
    const char *name = task->op->operands[index].name;
    bool info = task->op->operands[index].role == OPERAND_INFO;
    if (!task->uses[index].region.buffer)
        return request_refuse(task, "%s has no buffer", name);
    hd_region region = spelt_out(task->uses[index].region);
    size_t size = info ? sizeof(int32_t) : task->element_size;
    const struct {
        const char *what;
        size_t bytes;
    } measures[] = {{"offset", region.offset},
                    {"width", region.width},
                    {"pitch", region.pitch},
                    {"plane pitch", region.plane_pitch}};
    for (size_t i = 0; i < sizeof measures / sizeof measures[0]; i++)
        if (measures[i].bytes % size)
            return request_refuse(task, "the %s of %s is %zu bytes, and its elements have %zu each",
                                  measures[i].what, name, measures[i].bytes, size);

    shape found = task->shapes[index] = (shape){region.planes, region.rows, region.width / size};
    if ((found.planes | found.rows | found.columns | region.pitch / size) > INT32_MAX)
        return request_refuse(task, "a dimension or the pitch of %s is above %d elements", name,
                              INT32_MAX);
    if (info && (found.planes != 1 || found.rows != 1 || found.columns != 1))
        return request_refuse(task, "%s must be one int32_t", name);
    if (found.planes != 1 && !task->op->batched)
        return request_refuse(task, "%s has %zu planes, and must have one", name, found.planes);
    return HD_OK;
}

/* Whether a range meets a row of the first plane of a box. */
static bool range_meets(size_t begin, size_t width, const hd_region *box)
{
    if (begin < box->offset + box->width)
        return box->offset < begin + width;
    if (!box->pitch)
        return false;
    size_t next = (begin - box->offset - box->width) / box->pitch + 1;
    return next < box->rows && box->offset + next * box->pitch < begin + width;
}

/* Boxes of one pitch overlap only if the first row of one meets the other. Between other boxes, or
 * later planes, this may miss an overlap: the full test would cost time for each row. */
static bool seen_to_overlap(hd_region a, hd_region b)
{
    if (a.buffer != b.buffer || !a.width || !a.rows || !a.planes || !b.width || !b.rows ||
        !b.planes)
        return false;
    return range_meets(a.offset, a.width, &b) || range_meets(b.offset, b.width, &a);
}

static hd_status check_apart(const request *task, size_t index)
{
    const operator_desc *op = task->op;
    for (size_t other = 0; other < index && op->operands[index].role != OPERAND_INPUT; other++)
        if (seen_to_overlap(spelt_out(task->uses[index].region),
                            spelt_out(task->uses[other].region)))
            return request_refuse(task, "%s is written, and overlaps %s", op->operands[index].name,
                                  op->operands[other].name);
    return HD_OK;
}

hd_status request_read(request *task, const hd_task_desc *desc)
{
    const operator_desc *op = task->op;
    size_t use_count = desc->uses ? desc->use_count : 0;
    if (desc->kernel)
        return request_refuse(task, "the library chooses the kernel, so leave `kernel` NULL");
    if (desc->blocks > 1)
        return request_refuse(task, "it runs as one block, not %u", desc->blocks);
    if (use_count != op->operand_count)
        return request_refuse(task, "it has %zu operands, not %zu", op->operand_count, use_count);
    task->uses = desc->uses;
    hd_status status = read_args(task, desc);
    /* Inputs come first, so each operand that is written is compared with them all. */
    for (size_t i = 0; i < use_count && status == HD_OK; i++) {
        status = check_mode(task, i);
        if (status == HD_OK)
            status = read_shape(task, i);
        if (status == HD_OK)
            status = check_apart(task, i);
    }
    return status == HD_OK ? op->check(task) : status;
}
