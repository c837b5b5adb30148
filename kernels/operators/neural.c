/* The linear layer, the gather and the operators on tokens: their operands, and how they must fit.
 */
#include "operator.h"

static hd_status check_accumulation(const request *task, size_t y)
{
    if ((task->args.head.flags & HD_ACCUMULATE) && task->uses[y].mode == HD_WRITE)
        return request_refuse(task, "it accumulates, so Y needs hd_readwrite");
    return HD_OK;
}

static hd_status check_linear(const request *task)
{
    enum {
        X,
        W,
        G,
        GAIN,
        BIAS,
        Y
    };
    size_t m = task->shapes[X].rows;
    size_t k = task->shapes[X].columns;
    size_t n = task->shapes[W].rows;
    if (request_expect(task, W, (shape){1, n, k}) || request_expect(task, G, (shape){1, n, k}) ||
        request_expect(task, GAIN, (shape){1, 1, k}) ||
        request_expect(task, BIAS, (shape){1, 1, n}) || request_expect(task, Y, (shape){1, m, n}))
        return HD_INVALID;
    return check_accumulation(task, Y) ? HD_INVALID
                                       : request_check_epsilon(task, task->args.linear.epsilon);
}

static hd_status check_gather(const request *task)
{
    size_t m = task->shapes[1].rows;
    return request_expect(task, 1, (shape){1, m, 1})
               ? HD_INVALID
               : request_expect(task, 2, (shape){1, m, task->shapes[0].columns});
}

/* The first operand's heads, and the table of tokens. */
static hd_status check_tokens(const request *task, uint32_t head_size, size_t tokens)
{
    shape first = task->shapes[0];
    if (!head_size)
        return request_refuse(task, "its head size is 0");
    if (first.columns % head_size)
        return request_refuse(task, "%s has %zu columns, which are not whole heads of %u",
                              task->op->operands[0].name, first.columns, head_size);
    return request_expect(task, tokens, (shape){1, first.rows, 2});
}

static hd_status check_rope(const request *task)
{
    enum {
        X,
        FREQUENCIES,
        TOKENS,
        Y
    };
    uint32_t head_size = task->args.rope.head_size;
    size_t pairs = task->shapes[FREQUENCIES].columns;
    if (check_tokens(task, head_size, TOKENS) ||
        request_expect(task, FREQUENCIES, (shape){1, 1, pairs}))
        return HD_INVALID;
    if (2 * pairs > head_size)
        return request_refuse(task, "%zu frequencies turn more than a head of %u", pairs,
                              head_size);
    return check_accumulation(task, Y) ? HD_INVALID : request_expect(task, Y, task->shapes[X]);
}

/* K is operand `cache`, and V the next. */
static hd_status check_cache(const request *task, size_t cache, uint32_t head_size, size_t *heads)
{
    shape keys = task->shapes[cache];
    if (keys.planes == 1 ? keys.columns % head_size != 0 : keys.columns != head_size)
        return request_refuse(task,
                              "K has %zu planes of %zu columns; it needs one of whole heads of %u, "
                              "or one for each head",
                              keys.planes, keys.columns, head_size);
    *heads = keys.planes * keys.columns / head_size;
    return request_expect(task, cache + 1, keys);
}

static hd_status check_pages(const request *task, size_t pages, uint32_t page_size)
{
    if (request_has(task, pages) != (page_size != 0))
        return request_refuse(task, "it needs both pages and a page size, or neither");
    if (page_size > INT32_MAX)
        return request_refuse(task, "its page size is above %d", INT32_MAX);
    return HD_OK;
}

static hd_status check_store_kv(const request *task)
{
    enum {
        KEYS,
        VALUES,
        TOKENS,
        PAGES,
        K
    };
    const hd_store_kv_args *args = &task->args.store_kv;
    size_t heads = 0;
    if (check_tokens(task, args->head_size, TOKENS) ||
        check_cache(task, K, args->head_size, &heads) || check_pages(task, PAGES, args->page_size))
        return HD_INVALID;
    shape wanted = {1, task->shapes[KEYS].rows, heads * args->head_size};
    return request_expect(task, KEYS, wanted) ? HD_INVALID : request_expect(task, VALUES, wanted);
}

static hd_status check_attention(const request *task)
{
    enum {
        Q,
        K,
        V,
        TOKENS,
        PAGES,
        SLOPES,
        O
    };
    const hd_attention_args *args = &task->args.attention;
    size_t cache_heads = 0;
    if (check_tokens(task, args->head_size, TOKENS) ||
        check_cache(task, K, args->head_size, &cache_heads) ||
        check_pages(task, PAGES, args->page_size))
        return HD_INVALID;
    size_t heads = task->shapes[Q].columns / args->head_size;
    if (args->head_size > HD_MAX_HEAD_SIZE)
        return request_refuse(task, "its head size is %u, and the most is %d", args->head_size,
                              HD_MAX_HEAD_SIZE);
    if (cache_heads ? heads % cache_heads : heads)
        return request_refuse(task, "the cache's %zu heads cannot serve Q's %zu equally",
                              cache_heads, heads);
    if ((args->flags & HD_CAUSAL) && args->length)
        return request_refuse(task, "it is causal, so its length must be 0");
    if ((args->length | args->window) > INT32_MAX)
        return request_refuse(task, "its length or window is above %d", INT32_MAX);
    return request_expect(task, SLOPES, (shape){1, 1, heads})
               ? HD_INVALID
               : request_expect(task, O, task->shapes[Q]);
}

#define F32(name, role)           \
    {                             \
        name, role, HD_F32, false \
    }
#define TABLE(name)                           \
    {                                         \
        name, OPERAND_OPTIONAL, HD_I32, false \
    }
#define CACHE(name, role)              \
    {                                  \
        name, role, TYPE_OF_ARGS, true \
    }

const operator_desc linear_operator = {
    .name = HD_OP_LINEAR,
    .args_size = sizeof(hd_linear_args),
    .types = WEIGHT_TYPES,
    .flags = HD_ACCUMULATE,
    OPERANDS(F32("X", OPERAND_INPUT), {"W", OPERAND_INPUT, TYPE_OF_ARGS, false},
             {"G", OPERAND_OPTIONAL, TYPE_OF_ARGS, false}, F32("the gain", OPERAND_OPTIONAL),
             F32("the bias", OPERAND_OPTIONAL), F32("Y", OPERAND_RESULT)),
    .check = check_linear,
};

const operator_desc gather_operator = {
    .name = HD_OP_GATHER,
    .args_size = sizeof(hd_plain_args),
    .types = WEIGHT_TYPES,
    OPERANDS({"the table", OPERAND_INPUT, TYPE_OF_ARGS, false},
             {"the indices", OPERAND_INPUT, HD_I32, false}, F32("Y", OPERAND_RESULT)),
    .check = check_gather,
};

const operator_desc rope_operator = {
    .name = HD_OP_ROPE,
    .args_size = sizeof(hd_rope_args),
    .types = TYPE_BIT(HD_F32),
    .flags = HD_HALVES | HD_INVERSE | HD_ACCUMULATE,
    BINDABLE(hd_rope_args, position, position),
    OPERANDS(F32("X", OPERAND_INPUT), F32("the frequencies", OPERAND_OPTIONAL), TABLE("the tokens"),
             F32("Y", OPERAND_IN_PLACE)),
    .check = check_rope,
};

const operator_desc store_kv_operator = {
    .name = HD_OP_STORE_KV,
    .args_size = sizeof(hd_store_kv_args),
    .types = FLOAT_TYPES,
    BINDABLE(hd_store_kv_args, position, position),
    OPERANDS(F32("the keys", OPERAND_INPUT), F32("the values", OPERAND_INPUT), TABLE("the tokens"),
             TABLE("the pages"), CACHE("K", OPERAND_UPDATED), CACHE("V", OPERAND_UPDATED)),
    .check = check_store_kv,
};

const operator_desc attention_operator = {
    .name = HD_OP_ATTENTION,
    .args_size = sizeof(hd_attention_args),
    .types = FLOAT_TYPES,
    .flags = HD_CAUSAL,
    BINDABLE(hd_attention_args, position, position),
    OPERANDS(F32("Q", OPERAND_INPUT), CACHE("K", OPERAND_INPUT), CACHE("V", OPERAND_INPUT),
             TABLE("the tokens"), TABLE("the pages"), F32("the slopes", OPERAND_OPTIONAL),
             F32("O", OPERAND_RESULT)),
    .check = check_attention,
};
