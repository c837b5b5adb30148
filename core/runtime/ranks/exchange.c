#include "exchange.h"

#include "combine.h"
#include "error.h"
#include "meeting.h"
#include "submit.h"

#include <inttypes.h>

/* An exchange, as the task that stands for it. */
typedef struct exchange_task {
    hd_task_desc desc;
    request extra;
    hd_use uses[2];
    exchange_args args;
} exchange_task;

static bool is_kind(uint64_t kind)
{
    return kind >= HD_SEND && kind <= HD_BARRIER;
}

const char *exchange_kind_name(uint64_t kind)
{
    static const char *const names[] = {"exchange",  "send",      "receive", "allreduce",
                                        "broadcast", "allgather", "barrier"};
    return names[is_kind(kind) ? kind : 0];
}

/* A region that is out of bounds is refused later, with the task's other faults. */
static size_t region_bytes(const hd_region *region)
{
    if (!region->buffer)
        return 0;
    box shape = box_of_region(region, region->buffer->size);
    return box_bytes(&shape);
}

static bool is_member(const channel *on, uint32_t rank)
{
    uint32_t i = 0;
    while (i < on->member_count && on->members[i] != rank)
        i++;
    return i < on->member_count;
}

static hd_status choose_channel(ranks *all, const hd_exchange_desc *desc, bool inferred,
                                channel **on)
{
    if (desc->kind == HD_SEND || desc->kind == HD_RECEIVE) {
        if (desc->group)
            return error_set(HD_INVALID, "only collectives have a group");
        if (desc->peer >= all->count)
            return error_set(HD_INVALID, "its peer is rank %u, but the last rank is %u", desc->peer,
                             all->count - 1);
        *on = channel_find(all, desc->kind == HD_SEND ? ROLE_SEND : ROLE_RECEIVE, desc->peer,
                           desc->tag | (inferred ? CHANNEL_INFERRED : 0));
        return *on ? HD_OK : error_no_memory("an exchange");
    }
    *on = desc->group ? &desc->group->channel : all->everyone;
    if (desc->tag)
        return error_set(HD_INVALID, "a collective has no tag; make it a group of its own");
    if ((*on)->runtime != all->runtime)
        return error_set(HD_INVALID, "its group is of another runtime");
    if ((*on)->own_place == (*on)->member_count)
        return error_set(HD_INVALID, "rank %u is not in its group", all->rank);
    if (desc->kind == HD_BROADCAST && !is_member(*on, desc->peer))
        return error_set(HD_INVALID, "its root is rank %u, which is not among its %u ranks",
                         desc->peer, (*on)->member_count);
    return HD_OK;
}

static hd_status check_reduction(const hd_exchange_desc *desc, size_t bytes)
{
    size_t size = hd_type_size(desc->type);
    if (!size || !combine_type_name(desc->type))
        return error_set(HD_INVALID, "its type must be f64, f32, f16, bf16, i32 or i8");
    if (!combine_function_name(desc->function))
        return error_set(HD_INVALID, "its function must be HD_SUM, HD_MEAN, HD_MIN or HD_MAX");
    if (bytes % size)
        return error_set(HD_INVALID, "its %zu bytes are not a whole number of %s", bytes,
                         combine_type_name(desc->type));
    return HD_OK;
}

static hd_status check_regions(const hd_exchange_desc *desc, const channel *on, bool inferred)
{
    size_t bytes = region_bytes(&desc->data);
    bool gathers = desc->kind == HD_ALLGATHER;
    if (!desc->data.buffer && desc->kind != HD_BARRIER && !inferred)
        return error_set(HD_INVALID, "its `data` has no buffer");
    if (desc->result.buffer && !gathers && desc->kind != HD_ALLREDUCE)
        return error_set(HD_INVALID, "only an allreduce or an allgather has a `result`");
    if (gathers && !desc->result.buffer)
        return error_set(HD_INVALID, "its `result` has no buffer");
    size_t needed = gathers ? bytes * on->member_count : bytes;
    if (desc->result.buffer && region_bytes(&desc->result) != needed)
        return error_set(HD_INVALID, "its `result` has %zu bytes, but must have %zu",
                         region_bytes(&desc->result), needed);
    return desc->kind == HD_ALLREDUCE ? check_reduction(desc, bytes) : HD_OK;
}

static hd_mode mode_of_data(const ranks *all, const hd_exchange_desc *desc)
{
    if (desc->kind == HD_RECEIVE || (desc->kind == HD_BROADCAST && desc->peer != all->rank))
        return HD_WRITE;
    return desc->kind == HD_BARRIER || (desc->kind == HD_ALLREDUCE && !desc->result.buffer)
               ? HD_READWRITE
               : HD_READ;
}

static hd_status describe(hd_runtime *runtime, const hd_exchange_desc *desc,
                          const exchange_origin *origin, exchange_task *out)
{
    ranks *all = runtime->ranks;
    channel *on = all->everyone;
    if (!is_kind(desc->kind))
        return error_set(HD_INVALID, "its kind is %" PRIu64 ", which is none", desc->kind);
    hd_status status = choose_channel(all, desc, origin->inferred, &on);
    if (status || (status = check_regions(desc, on, origin->inferred)) ||
        (channel_partner_count(on) && (status = courier_start(all))))
        return status;
    bool reduces = desc->kind == HD_ALLREDUCE;
    out->args = (exchange_args){
        {(uint32_t)desc->kind, reduces ? desc->type : 0, reduces ? desc->function : 0,
         desc->kind == HD_BROADCAST ? desc->peer : 0,
         desc->kind == HD_BARRIER ? 0 : region_bytes(&desc->data), origin->subject + on->order},
        {.on = on, .count = 1}};
    out->uses[0] = hd_use_of(desc->data, mode_of_data(all, desc), NULL);
    out->uses[1] = hd_write(desc->result);
    out->desc = (hd_task_desc){
        .kernel = runtime_own_kernel(runtime, exchange_kind_name(desc->kind)),
        .uses = out->uses,
        .use_count = desc->result.buffer ? 2 : desc->data.buffer != NULL,
        HD_ARGS(&out->args),
        .after = desc->after,
        .after_count = desc->after_count,
        .priority = all->count > 1 ? INT32_MAX : 0, /* it is brief, and another rank waits */
        .scope = desc->scope,
        .record = desc->record};
    out->extra = (request){
        .file = origin->file, .line = origin->line, .traits = TRAIT_CALLBACK, .exchanges = true};
    return out->desc.kernel ? HD_OK : error_no_memory("an exchange");
}

hd_status exchange_submit_locked(hd_runtime *runtime, const hd_exchange_desc *desc,
                                 const exchange_origin *origin, task **added)
{
    exchange_task made = {0};
    hd_status status = describe(runtime, desc, origin, &made);
    made.desc.record = NULL;
    if (status || (status = domain_prepare(&runtime->domain, &made.desc, &made.extra, added)))
        return status;
    domain_launch(&runtime->domain, *added);
    return HD_OK;
}

hd_status hd_exchange_sized(hd_runtime *runtime, size_t desc_size, const char *file, int line,
                            const hd_exchange_desc *desc, hd_task *handle)
{
    hd_exchange_desc ours;
    hd_status status = runtime_check(runtime);
    if (status ||
        (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_exchange_desc")))
        return status;
    exchange_task made = {0};
    if (describe(runtime, &ours, &(exchange_origin){.file = file, .line = line}, &made))
        return name_refused(exchange_kind_name(ours.kind), file, line);
    return submit_anywhere(runtime, &made.desc, made.extra, handle);
}
