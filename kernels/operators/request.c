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

hd_status request_check_epsilon(const request *task, float epsilon)
{
    return epsilon >= 0 ? HD_OK
                        : request_refuse(task, "epsilon is %g, and must be 0 or more", epsilon);
}

hd_status request_check_type(const request *task, uint32_t type, uint32_t types)
{
    const char *name = hd_type_describe(type).name;
    if (!name)
        return request_refuse(task, "%u is not an element type", type);
    return type_is_among(type, types) ? HD_OK : request_refuse(task, "it does not take %s", name);
}

/* How many of the first operands are gradients. */
static uint32_t gradients_among(const operator_desc *op, size_t operands)
{
    uint32_t count = 0;
    for (size_t i = 0; i < operands; i++)
        count += op->operands[i].role == OPERAND_GRADIENT;
    return count;
}

static bool is_added_to(const request *task, size_t index)
{
    return task->op->operands[index].role == OPERAND_GRADIENT &&
           (task->args.head.flags & HD_ADDS_TO(gradients_among(task->op, index)));
}

static hd_status read_args(request *task, const hd_task_desc *desc)
{
    const operator_desc *op = task->op;
    hd_plain_args *head = &task->args.head;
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
    if (request_check_type(task, head->type, op->types) ||
        (op->result_type && request_check_type(task, op->result_type(&task->args), PLAIN_TYPES)))
        return HD_INVALID;
    uint32_t adding = HD_ADDS_TO(gradients_among(op, op->operand_count)) - HD_ADDS_TO(0);
    uint32_t unknown = head->flags & ~(op->flags | adding);
    if (unknown)
        return request_refuse(task, "it does not take the flags 0x%x", unknown);
    head->size = (uint32_t)op->args_size;
    return HD_OK;
}

static hd_status check_bindings(request *task, const hd_task_desc *desc)
{
    const operator_desc *op = task->op;
    task->has_bindings = desc->bindings && desc->binding_count;
    for (size_t i = 0; task->has_bindings && i < desc->binding_count; i++) {
        const hd_binding *one = &desc->bindings[i];
        size_t skipped = one->args_offset - op->bindable_offset;
        if (skipped > op->bindable_size || one->size > op->bindable_size - skipped)
            return request_refuse(task,
                                  "a replay cannot rebind the %zu bytes at %zu of its arguments",
                                  one->size, one->args_offset);
    }
    return HD_OK;
}

static hd_status check_mode(const request *task, size_t index)
{
    const char *name = task->op->operands[index].name;
    operand_role role = task->op->operands[index].role;
    hd_mode mode = task->uses[index].mode;
    bool updates = mode == HD_READWRITE || mode == HD_COMMUTE || mode == HD_REDUCE;
    if (role_is_input(role) && mode != HD_READ)
        return request_refuse(task, "%s is only read, so its use must be hd_read", name);
    if (role == OPERAND_UPDATED && !updates)
        return request_refuse(task, "%s is changed in place, so it needs hd_readwrite", name);
    if (is_added_to(task, index) && !updates)
        return request_refuse(task, "%s is added to, so it needs hd_readwrite", name);
    if (!role_is_input(role) && !updates && mode != HD_WRITE)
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

static hd_type_info type_of_operand(const request *task, size_t index)
{
    uint32_t type = task->op->operands[index].type;
    if (type == TYPE_OF_RESULT)
        return hd_type_describe(task->op->result_type(&task->args));
    return hd_type_describe(type == TYPE_OF_ARGS ? task->args.head.type : type);
}

static hd_status read_shape(request *task, size_t index)
{
    const operand_desc *operand = &task->op->operands[index];
    if (!task->uses[index].region.buffer)
        return request_refuse(task, "%s has no buffer", operand->name);
    hd_region region = spelt_out(task->uses[index].region);
    if (role_is_optional(operand->role) && !region.width)
        return HD_OK;
    hd_type_info type = type_of_operand(task, index);
    const struct {
        const char *what;
        size_t bytes, unit;
    } measures[] = {{"offset", region.offset, type.alignment},
                    {"width", region.width, type.size},
                    {"pitch", region.pitch, type.alignment},
                    {"plane pitch", region.plane_pitch, type.alignment}};
    for (size_t i = 0; i < sizeof measures / sizeof measures[0]; i++)
        if (!measures[i].unit || measures[i].bytes % measures[i].unit)
            return request_refuse(task, "the %s of %s is %zu bytes, and %s needs a multiple of %zu",
                                  measures[i].what, operand->name, measures[i].bytes, type.name,
                                  measures[i].unit);

    size_t blocks = region.width / type.size;
    shape found = {region.planes, region.rows, blocks * type.block};
    if ((found.planes | found.rows | found.columns | blocks | region.pitch / type.size) > INT32_MAX)
        return request_refuse(task, "a dimension or the pitch of %s is above %d elements",
                              operand->name, INT32_MAX);
    if (found.planes != 1 && !operand->has_planes)
        return request_refuse(task, "%s has %zu planes, and must have one", operand->name,
                              found.planes);
    task->shapes[index] = found;
    task->extents[index] = (hd_operand){NULL,         region.width,  region.rows,
                                        region.pitch, region.planes, region.plane_pitch};
    return HD_OK;
}

static void describe(shape given, char *text, size_t size)
{
    if (given.planes == 1)
        (void)snprintf(text, size, "%zu by %zu", given.rows, given.columns);
    else
        (void)snprintf(text, size, "%zu planes of %zu by %zu", given.planes, given.rows,
                       given.columns);
}

hd_status request_expect(const request *task, size_t operand, shape wanted)
{
    shape found = task->shapes[operand];
    if (memcmp(&found, &wanted, sizeof found) == 0 ||
        (role_is_optional(task->op->operands[operand].role) && !request_has(task, operand)))
        return HD_OK;
    char should[80];
    char is[80];
    describe(wanted, should, sizeof should);
    describe(found, is, sizeof is);
    return request_refuse(task, "%s must be %s, not %s", task->op->operands[operand].name, should,
                          is);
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

static bool may_replace(const request *task, size_t index, const operand_desc *input)
{
    const operator_desc *op = task->op;
    if (op->operands[index].role != OPERAND_GRADIENT)
        return op->operands[index].role == OPERAND_IN_PLACE && input->role == OPERAND_INPUT;
    return op->replaced && strcmp(op->replaced, input->name) == 0 && !gradients_among(op, index) &&
           !is_added_to(task, index);
}

static hd_status check_apart(const request *task, size_t index)
{
    const operator_desc *op = task->op;
    operand_role role = op->operands[index].role;
    hd_region written = spelt_out(task->uses[index].region);
    for (size_t other = 0; other < index && !role_is_input(role); other++) {
        hd_region earlier = spelt_out(task->uses[other].region);
        if (seen_to_overlap(written, earlier) &&
            !(memcmp(&written, &earlier, sizeof written) == 0 &&
              may_replace(task, index, &op->operands[other])))
            return request_refuse(task, "%s is written, and overlaps %s", op->operands[index].name,
                                  op->operands[other].name);
    }
    return HD_OK;
}

hd_status request_read(request *task, const hd_task_desc *desc)
{
    const operator_desc *op = task->op;
    size_t use_count = desc->uses ? desc->use_count : 0;
    if (desc->kernel)
        return request_refuse(task, "the library chooses the kernel, so leave `kernel` NULL");
    if (desc->scratch_size)
        return request_refuse(task, "the library chooses the scratch, so leave its size 0");
    if (op->has_one_block && desc->blocks > 1 && desc->blocks != HD_BLOCKS_TO_SUIT)
        return request_refuse(task, "it runs as one block, not %u", desc->blocks);
    if (use_count != op->operand_count)
        return request_refuse(task, "it has %zu operands, not %zu", op->operand_count, use_count);
    task->uses = desc->uses;
    hd_status status = read_args(task, desc);
    if (status == HD_OK)
        status = check_bindings(task, desc);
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
