/* The backward pass must not silently replace a gradient, or what it has yet to read. */
#include "tape.h"

typedef enum claim_kind {
    READS,   /* a leaf's value, or the seed */
    GATHERS, /* a gradient's destination */
    TAKES    /* a value that a taker may change */
} claim_kind;

typedef struct claim {
    claim_kind kind;
    const hd_tensor *tensor;
    const hd_variable *of;
    const struct claim *next[2]; /* in the order of memory: the next that writes, and any next */
} claim;

static claim claim_of(const hd_variable *one)
{
    /* Its own value may be a copy of the one that its call was given. */
    if (one->op.is_taken)
        return (claim){TAKES, &tape_variable(one->at.tape, one->at.first)->value.tensor, .of = one};
    return one->input_count ? (claim){GATHERS, &one->destination.to, .of = one}
                            : (claim){READS, &one->value.tensor, .of = one};
}

static int by_place(const void *first, const void *second)
{
    const hd_tensor *a = ((const claim *)first)->tensor;
    const hd_tensor *b = ((const claim *)second)->tensor;
    if (a->buffer != b->buffer)
        return (uintptr_t)a->buffer < (uintptr_t)b->buffer ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static GArray *sorted_claims(const hd_tape *tape)
{
    GArray *claims = g_array_new(FALSE, FALSE, sizeof(claim));
    for (size_t i = 0; i < tape->variables->len; i++) {
        claim made = claim_of(tape_variable(tape, i));
        if (made.tensor->buffer && !tensor_is_empty(made.tensor))
            g_array_append_val(claims, made);
    }
    g_array_sort(claims, by_place);
    return claims;
}

static bool starts_within(const hd_tensor *later, const hd_tensor *earlier)
{
    size_t end = earlier->offset + hd_type_size(earlier->type);
    for (uint32_t axis = 0; axis < earlier->rank; axis++)
        end += (tensor_steps(earlier, axis) - 1) * earlier->strides[axis];
    return later->buffer == earlier->buffer && later->offset < end;
}

static bool may_overlap(const claim *written, const claim *other)
{
    /* A taken value is also claimed as read, which stands for it against other writers. */
    if (written->kind == TAKES)
        return other->kind != READS || other->of->index >= written->of->at.first;
    return other->kind == TAKES || (written->of->destination.adds && other->of->destination.adds);
}

static hd_status check_pair(const claim *written, const claim *other)
{
    if (may_overlap(written, other) || !tensors_overlap(written->tensor, other->tensor))
        return HD_OK;
    const site *at = &written->of->at;
    const char *name = other->of->at.name;
    int line = other->of->at.line;
    if (written->kind == TAKES)
        return refuse(at,
                      "its taker may change a value that the %s on line %d still needs; to share "
                      "a parameter, use its variable twice",
                      name, line);
    if (other->kind == READS)
        return refuse(at, "its gradient overlaps a tensor that the %s on line %d reads", name,
                      line);
    return refuse(at,
                  "its gradient overlaps that of the %s on line %d, and they do not both add; to "
                  "share a parameter, use its variable twice",
                  name, line);
}

hd_status tape_check_overlaps(const hd_tape *self)
{
    g_autoptr(GArray) claims = sorted_claims(self);
    const claim *next[2] = {NULL, NULL};
    for (size_t i = claims->len; i--;) {
        claim *one = &g_array_index(claims, claim, i);
        bool writes = one->kind != READS;
        one->next[0] = next[0];
        one->next[1] = next[1];
        for (const claim *later = next[writes]; later && starts_within(later->tensor, one->tensor);
             later = later->next[writes])
            if (later->kind == READS ? check_pair(one, later) : check_pair(later, one))
                return HD_INVALID;
        next[0] = writes ? one : next[0];
        next[1] = one;
    }
    return HD_OK;
}
