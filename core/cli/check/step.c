#include "step.h"

#include <string.h>

static const char source[] =
    "typedef struct { uint add; uint rounds; uint failing_block; } step_args;\n"
    "HD_KERNEL(check_step, 8)\n"
    "{\n"
    "    HD_EXACT_ARGS(step_args, args);\n"
    "    HD_OUT(uint, target, 0);\n"
    "    HD_IN(uint, origin, 1);\n"
    "    HD_SCRATCH(uint, terms);\n"
    "    if (HD_BLOCK + 1 == args.failing_block)\n"
    "        HD_FAIL(\"" STEP_FAILURE "\");\n"
    "    for (uint i = HD_BLOCK; i < HD_ROWS(target) * HD_PLANES(target); i += HD_BLOCKS) {\n"
    "        uint p = i / HD_ROWS(target);\n"
    "        uint r = i % HD_ROWS(target);\n"
    "        uint to = p * HD_PLANE_PITCH(target) + r * HD_PITCH(target);\n"
    "        uint from = p * HD_PLANE_PITCH(origin) + r * HD_PITCH(origin);\n"
    "        HD_THREADS(t) {\n"
    "            for (uint c = HD_GROUP * 8 + t; c < HD_WIDTH(target); c += HD_GROUPS * 8)\n"
    "                terms[c] = origin[from + c] + args.add;\n"
    "        }\n"
    "        HD_THREADS(t) {\n"
    "            for (uint c = HD_GROUP * 8 + t; c < HD_WIDTH(target); c += HD_GROUPS * 8) {\n"
    "                uint word = target[to + c];\n"
    "                for (uint n = 0; n < args.rounds; n++)\n"
    "                    word = word * 1664525u + terms[c];\n"
    "                target[to + c] = word;\n"
    "            }\n"
    "        }\n"
    "    }\n"
    "}\n";

const hd_code step_code = HD_CODE(.format = HD_FORMAT_PORTABLE, .data = source,
                                  .data_size = sizeof source - 1, .file = STEP_NAME, .line = 1);

static uint32_t *row_of(const hd_operand *operand, size_t index)
{
    return (uint32_t *)((char *)operand->data + index / operand->rows * operand->plane_pitch +
                        index % operand->rows * operand->pitch);
}

static void step_rows(const hd_operand *operands, const step_args *args, size_t first,
                      size_t stride)
{
    if (!operands[0].width)
        return;
    for (size_t i = first; i < operands[0].rows * operands[0].planes; i += stride) {
        uint32_t *target = row_of(&operands[0], i);
        const uint32_t *origin = row_of(&operands[1], i);
        for (size_t c = 0; c < operands[0].width / sizeof *target; c++)
            for (uint32_t n = 0; n < args->rounds; n++)
                target[c] = target[c] * 1664525U + origin[c] + args->add;
    }
}

hd_status step_on_cpu(const hd_call *call)
{
    const step_args *args = call->args;
    if (call->block + 1 == args->failing_block)
        return call->fail(STEP_FAILURE);
    step_rows(call->operands, args, (size_t)call->block * call->part_count + call->part,
              (size_t)call->block_count * call->part_count);
    return HD_OK;
}

void step_expect(const hd_operand *operands, const step_args *args)
{
    step_rows(operands, args, 0, 1);
}

void fill_with_noise(void *bytes, size_t size, uint32_t seed)
{
    uint64_t state = seed * UINT64_C(0x9E3779B97F4A7C15) + 1;
    for (size_t done = 0; done < size; done += sizeof state) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        memcpy((char *)bytes + done, &state,
               size - done < sizeof state ? size - done : sizeof state);
    }
}
