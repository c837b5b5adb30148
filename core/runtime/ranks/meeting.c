#include "meeting.h"

#include "combine.h"
#include "spoil.h"

#include <inttypes.h>

#define LISTED_RANKS 8

static guint meeting_hash(const void *pointer)
{
    const meeting *self = pointer;
    return g_direct_hash(self->on) + (guint)self->number * 2654435761U;
}

static gboolean meetings_are_equal(const void *first, const void *second)
{
    const meeting *a = first;
    const meeting *b = second;
    return a->on == b->on && a->number == b->number;
}

void meeting_free(void *self)
{
    meeting *doomed = self;
    g_slist_free_full(doomed->offers, message_free);
    failure_drop(doomed->cause);
    g_free(doomed->source_copy);
    g_free(doomed->target_copy);
    free(doomed->shares);
    g_free(doomed);
}

void meetings_init(ranks *self)
{
    self->meetings = g_hash_table_new_full(meeting_hash, meetings_are_equal, meeting_free, NULL);
}

static meeting key_of(ranks *self, const message *arrived)
{
    static const channel_role facing[] = {ROLE_COLLECTIVE, ROLE_RECEIVE, ROLE_SEND};
    const header *head = &arrived->head;
    uint32_t peer = head->role == ROLE_COLLECTIVE ? 0 : arrived->peer;
    return (meeting){.on = channel_find(self, facing[head->role], peer, head->id),
                     .number = head->number};
}

meeting *meeting_of(ranks *self, const message *arrived)
{
    meeting key = key_of(self, arrived);
    return g_hash_table_lookup(self->meetings, &key);
}

static message *offer_to(uint32_t peer, const meeting *one)
{
    return message_new(peer, &(header){.sort = MESSAGE_OFFER,
                                       .role = one->on->role,
                                       .id = one->on->id,
                                       .number = one->number,
                                       .terms = one->terms});
}

void meeting_end(ranks *self, meeting *over)
{
    g_hash_table_steal(self->meetings, over);
    self->waiting--;
    g_queue_push_tail(&self->over, over);
}

/* Such as "receive 3 from rank 1 with tag 7". People count from one. */
static GString *name_of(const meeting *one)
{
    const channel *on = one->on;
    GString *name = g_string_new(on->role == ROLE_COLLECTIVE ? "collective"
                                 : on->role == ROLE_SEND     ? "send"
                                                             : "receive");
    g_string_append_printf(name, " %" PRIu64, one->number + 1);
    if (on->role == ROLE_COLLECTIVE)
        return g_string_append(name, on == on->runtime->ranks->everyone ? " of all ranks"
                                                                        : " of a group");
    g_string_append_printf(name, " %s rank %u", on->role == ROLE_SEND ? "to" : "from", on->peer);
    if (on->id & CHANNEL_INFERRED)
        return g_string_prepend(name, "inferred ");
    g_string_append_printf(name, " with tag %" PRIu64, on->id);
    return name;
}

static void append_terms(GString *out, uint32_t rank, const terms *offered)
{
    g_string_append_printf(out, "rank %u has %s", rank, exchange_kind_name(offered->kind));
    if (offered->kind == HD_ALLREDUCE)
        g_string_append_printf(out, " (%s of %s)", combine_function_name(offered->function),
                               combine_type_name(offered->type));
    if (offered->kind == HD_BROADCAST)
        g_string_append_printf(out, " from rank %u", offered->root);
    if (offered->kind != HD_BARRIER)
        g_string_append_printf(out, " of %" PRIu64 " bytes", offered->bytes);
}

static bool terms_fit(const meeting *one, const terms *theirs, bool with_subject)
{
    const terms *ours = &one->terms;
    return (ours->kind == theirs->kind || one->on->role != ROLE_COLLECTIVE) &&
           ours->type == theirs->type && ours->function == theirs->function &&
           ours->root == theirs->root && ours->bytes == theirs->bytes &&
           (ours->subject == theirs->subject || !with_subject);
}

static void fail_for_terms(ranks *self, meeting *one, const message *offered)
{
    g_autoptr(GString) words = g_string_prepend(name_of(one), "the ranks disagree about ");
    append_terms(g_string_append(words, ": "), self->rank, &one->terms);
    append_terms(g_string_append(words, ", and "), offered->peer, &offered->head.terms);
    if (channel_is_inferred(one->on)) {
        g_string_append(words, "; their programs differ");
        self->has_diverged = true;
        self->diverged_from = offered->peer;
    } else if (terms_fit(one, &offered->head.terms, false)) {
        g_string_append(words, ", but they list the group in different orders");
    }
    part_fail(one, HD_FAILED, "%s", words->str);
}

/* Of several objections a failure counts most and an elision least, and then the lowest rank. */
static unsigned gravity(const meeting *one, const message *offered)
{
    if (offered->head.status)
        return offered->head.status == HD_ELIDED ? 1 : 3;
    return terms_fit(one, &offered->head.terms, true) ? 0 : 2;
}

static void decide(ranks *self, meeting *one)
{
    const message *worst = NULL;
    unsigned most = 0;
    for (const GSList *at = one->task ? one->offers : NULL; at; at = at->next) {
        const message *offered = at->data;
        unsigned how_grave = gravity(one, offered);
        if (how_grave > most || (worst && how_grave == most && offered->peer < worst->peer)) {
            worst = offered;
            most = how_grave;
        }
    }
    if (worst && worst->head.status) {
        hd_error error = message_failure(worst);
        one->cause = task_cause_like(one->task, &error);
        g_free((char *)error.message);
    } else if (worst) {
        fail_for_terms(self, one, worst);
    }
    if (worst || !one->task)
        meeting_end(self, one);
    else
        pieces_begin(self, one);
}

static void make_offers(ranks *self, meeting *one)
{
    const channel *on = one->on;
    for (uint32_t i = 0; i < on->member_count; i++) {
        if (on->role == ROLE_COLLECTIVE && i == on->own_place)
            continue;
        message *offered = offer_to(on->members[i], one);
        offered->head.place = on->own_place;
        if (one->cause) {
            message_set_failure(offered, &one->cause->error);
        } else if (one->source && meeting_offers_data(self, one)) {
            offered->head.length = one->terms.bytes;
            offered->owns_payload = true;
            offered->payload = meeting_is_with_self(self, one)
                                   ? g_steal_pointer(&one->source_copy)
                                   : g_memdup2(one->source, one->terms.bytes);
        }
        link_send(self, offered);
    }
}

static void fail_for_loss(const ranks *self, meeting *one)
{
    if (one->task && self->loss)
        part_fail(one, self->loss->error.code, "%s", self->loss->error.message);
    else if (one->task)
        part_fail(one, HD_CANCELLED, "the runtime has closed");
}

void meeting_join(ranks *self, meeting *joining)
{
    /* Only a close that has stalled leaves with tasks to come. Their partners have been refused. */
    if (self->loss || self->stage_seen == RANKS_LEAVING) {
        fail_for_loss(self, joining);
        g_queue_push_tail(&self->over, joining);
        return;
    }
    meeting *early = g_hash_table_lookup(self->meetings, joining);
    if (early) {
        joining->offers = g_steal_pointer(&early->offers);
        joining->offer_count = early->offer_count;
        g_hash_table_remove(self->meetings, early);
    }
    g_hash_table_add(self->meetings, joining);
    joining->is_joined = true;
    self->waiting++;
    make_offers(self, joining);
    if (joining->offer_count == channel_partner_count(joining->on))
        decide(self, joining);
}

static bool refuse_if_in_vain(ranks *self, const meeting *wanted)
{
    if (self->stage_seen < RANKS_CLOSING || wanted->is_joined)
        return false;
    bool is_submitted = wanted->number < wanted->on->next;
    if (is_submitted && self->stage_seen < RANKS_LEAVING)
        return false;
    g_autoptr(GString) words = g_string_prepend(
        name_of(wanted), is_submitted ? "the runtime stalled, and was closed without starting "
                                      : "the runtime was closed without submitting ");
    for (const GSList *at = wanted->offers; at; at = at->next) {
        message *refusal = offer_to(((const message *)at->data)->peer, wanted);
        message_set_failure(refusal, &(hd_error){.code = HD_FAILED, .message = words->str});
        link_send(self, refusal);
    }
    return true;
}

void meeting_hear(ranks *self, message *offered)
{
    meeting key = key_of(self, offered);
    meeting *one = g_hash_table_lookup(self->meetings, &key);
    if (!one)
        g_hash_table_add(self->meetings, one = g_memdup2(&key, sizeof key));
    one->offers = g_slist_prepend(one->offers, offered);
    one->offer_count++;
    if (one->is_joined && one->offer_count == channel_partner_count(one->on))
        decide(self, one);
    else if (refuse_if_in_vain(self, one))
        g_hash_table_remove(self->meetings, one);
}

void meetings_refuse_vain_offers(ranks *self)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->meetings);
    for (void *one; g_hash_table_iter_next(&each, &one, NULL);) {
        if (refuse_if_in_vain(self, one))
            g_hash_table_iter_remove(&each);
    }
}

void meetings_fail_all(ranks *self)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->meetings);
    for (void *one; g_hash_table_iter_next(&each, &one, NULL);) {
        g_hash_table_iter_steal(&each);
        fail_for_loss(self, one);
        g_queue_push_tail(&self->over, one);
    }
    self->waiting = 0;
}

static bool has_offer_from(const meeting *one, uint32_t rank)
{
    const GSList *at = one->offers;
    while (at && ((const message *)at->data)->peer != rank)
        at = at->next;
    return at != NULL;
}

static char *describe_wait(const meeting *one)
{
    GString *words = g_string_prepend(name_of(one), "is ");
    if (one->is_agreed)
        return g_string_free(g_string_append(words, ", and is moving its data"), FALSE);
    const channel *on = one->on;
    uint32_t missing = channel_partner_count(on) - one->offer_count;
    g_string_append(words,
                    missing == 1 ? ", and is waiting for rank" : ", and is waiting for ranks");
    for (uint32_t i = 0, listed = 0; i < on->member_count && listed < LISTED_RANKS; i++) {
        if ((on->role != ROLE_COLLECTIVE || i != on->own_place) &&
            !has_offer_from(one, on->members[i]))
            g_string_append_printf(words, "%s %u", listed++ ? "," : "", on->members[i]);
    }
    if (missing > LISTED_RANKS)
        g_string_append_printf(words, " and %u more", missing - LISTED_RANKS);
    return g_string_free(words, FALSE);
}

void exchanges_describe(hd_runtime *runtime, exchange_visitor visit, void *context)
{
    ranks *self = runtime->ranks;
    GHashTableIter each;
    pthread_mutex_lock(&self->work_lock);
    g_hash_table_iter_init(&each, self->meetings);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        const meeting *one = key;
        if (one->task)
            visit(context, one->task, describe_wait(one));
    }
    pthread_mutex_unlock(&self->work_lock);
}
