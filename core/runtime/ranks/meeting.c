#include "meeting.h"

#include "combine.h"
#include "spoil.h"

#include <inttypes.h>

#define LISTED_RANKS 8

meeting *meeting_new(channel *on, uint64_t number, failure *cause)
{
    meeting *self = malloc(sizeof *self);
    if (self)
        *self = (meeting){
            .queued.data = self, .on = on, .number = number, .cause = failure_share(cause)};
    return self;
}

void meeting_free(void *self)
{
    meeting *doomed = self;
    for (message *one = doomed->offers, *earlier; one; one = earlier) {
        earlier = one->earlier_offer;
        message_free(one);
    }
    failure_drop(doomed->cause);
    free(doomed->source_copy);
    free(doomed->target_copy);
    free(doomed->shares);
    free((void *)doomed->inputs);
    free(doomed);
}

static uint64_t key_of(const channel *on, uint64_t number)
{
    return on->listed.key + number;
}

static meeting *find(const ranks *self, const channel *on, uint64_t number)
{
    meeting *one = hashtable_find(&self->meetings, key_of(on, number));
    while (one && (one->on != on || one->number != number))
        one = hashtable_find_another(&one->listed);
    return one;
}

static void enlist(ranks *self, meeting *added)
{
    hashtable_add(&self->meetings, &added->listed, key_of(added->on, added->number));
}

static void discard(ranks *self, meeting *listed)
{
    hashtable_remove(&self->meetings, &listed->listed);
    meeting_free(listed);
}

meeting *meeting_after(const ranks *self, const meeting *one)
{
    return hashtable_after(&self->meetings, one ? &one->listed : NULL);
}

/* NULL if memory is short. */
static channel *channel_of(ranks *self, const message *arrived)
{
    static const channel_role facing[] = {ROLE_COLLECTIVE, ROLE_RECEIVE, ROLE_SEND};
    const header *head = &arrived->head;
    uint32_t peer = head->role == ROLE_COLLECTIVE ? 0 : arrived->peer;
    return channel_find(self, facing[head->role], peer, head->id);
}

meeting *meeting_of(ranks *self, const message *arrived)
{
    const channel *on = channel_of(self, arrived);
    return on ? find(self, on, arrived->head.number) : NULL;
}

/* As message_new. */
static message *offer_to(ranks *self, uint32_t peer, const meeting *one)
{
    return message_new(self, peer,
                       &(header){.sort = MESSAGE_OFFER,
                                 .role = one->on->role,
                                 .id = one->on->id,
                                 .number = one->number,
                                 .terms = one->terms});
}

void meeting_end(ranks *self, meeting *over)
{
    hashtable_remove(&self->meetings, &over->listed);
    self->waiting--;
    g_queue_push_tail_link(&self->over, &over->queued);
}

/* Such as "receive 3 from rank 1 with tag 7". People count from one. */
static void append_name(prose *out, const meeting *one)
{
    const channel *on = one->on;
    if (on->role == ROLE_COLLECTIVE) {
        prose_add(out, "collective %" PRIu64 " of %s", one->number + 1,
                  on == on->runtime->ranks->everyone ? "all ranks" : "a group");
        return;
    }
    bool sends = on->role == ROLE_SEND;
    prose_add(out, "%s%s %" PRIu64 " %s rank %u", channel_is_inferred(on) ? "inferred " : "",
              sends ? "send" : "receive", one->number + 1, sends ? "to" : "from", on->peer);
    if (!channel_is_inferred(on))
        prose_add(out, " with tag %" PRIu64, on->id);
}

static void append_terms(prose *out, uint32_t rank, const terms *offered)
{
    prose_add(out, "rank %u has %s", rank, exchange_kind_name(offered->kind));
    if (offered->kind == HD_ALLREDUCE)
        prose_add(out, " (%s of %s)", combine_function_name(offered->function),
                  combine_type_name(offered->type));
    if (offered->kind == HD_BROADCAST)
        prose_add(out, " from rank %u", offered->root);
    if (offered->kind != HD_BARRIER)
        prose_add(out, " of %" PRIu64 " bytes", offered->bytes);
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
    prose words = {0};
    append_name(&words, one);
    prose_add(&words, ": ");
    append_terms(&words, self->rank, &one->terms);
    prose_add(&words, ", and ");
    append_terms(&words, offered->peer, &offered->head.terms);
    if (channel_is_inferred(one->on)) {
        prose_add(&words, "; their programs differ");
        self->has_diverged = true;
        self->diverged_from = offered->peer;
    } else if (terms_fit(one, &offered->head.terms, false)) {
        prose_add(&words, ", but they list the group in different orders");
    }
    AUTO_WORDS char *what = prose_finish(&words);
    part_fail(one, HD_FAILED, "the ranks disagree about %s", what);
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
    for (const message *offered = one->task ? one->offers : NULL; offered;
         offered = offered->earlier_offer) {
        unsigned how_grave = gravity(one, offered);
        if (how_grave > most || (worst && how_grave == most && offered->peer < worst->peer)) {
            worst = offered;
            most = how_grave;
        }
    }
    if (worst && worst->head.status) {
        hd_error error = message_failure(worst);
        one->cause = task_cause_like(one->task, &error);
        words_free(error.message);
    } else if (worst) {
        fail_for_terms(self, one, worst);
    }
    if (worst || !one->task)
        meeting_end(self, one);
    else
        pieces_begin(self, one);
}

static void give_data(ranks *self, message *offered, meeting *one)
{
    size_t bytes = offered->head.length = one->terms.bytes;
    offered->owns_payload = true;
    if (meeting_is_with_self(self, one))
        offered->payload = g_steal_pointer(&one->source_copy);
    else if ((offered->payload = malloc(bytes)))
        memcpy(offered->payload, one->source, bytes);
    else
        links_starve(self);
}

static void make_offers(ranks *self, meeting *one)
{
    const channel *on = one->on;
    for (uint32_t i = 0; i < on->member_count; i++) {
        if (on->role == ROLE_COLLECTIVE && i == on->own_place)
            continue;
        message *offered = offer_to(self, on->members[i], one);
        if (!offered)
            return;
        offered->head.place = on->own_place;
        if (one->cause) {
            message_set_failure(offered, &one->cause->error);
        } else if (one->source && meeting_offers_data(self, one)) {
            give_data(self, offered, one);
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
        g_queue_push_tail_link(&self->over, &joining->queued);
        return;
    }
    meeting *early = find(self, joining->on, joining->number);
    if (early) {
        joining->offers = g_steal_pointer(&early->offers);
        joining->offer_count = early->offer_count;
        discard(self, early);
    }
    enlist(self, joining);
    joining->is_joined = true;
    self->waiting++;
    make_offers(self, joining);
    if (joining->offer_count == channel_partner_count(joining->on) && !self->loss)
        decide(self, joining);
}

static bool refuse_if_in_vain(ranks *self, const meeting *wanted)
{
    if (self->stage_seen < RANKS_CLOSING || wanted->is_joined)
        return false;
    bool is_submitted = wanted->number < wanted->on->next;
    if (is_submitted && self->stage_seen < RANKS_LEAVING)
        return false;
    prose words = {0};
    prose_add(&words, is_submitted ? "the runtime stalled, and was closed without starting "
                                   : "the runtime was closed without submitting ");
    append_name(&words, wanted);
    AUTO_WORDS char *why = prose_finish(&words);
    for (const message *offered = wanted->offers; offered; offered = offered->earlier_offer) {
        message *refusal = offer_to(self, offered->peer, wanted);
        if (refusal)
            message_set_failure(refusal, &(hd_error){.code = HD_FAILED, .message = why});
        link_send(self, refusal);
    }
    return true;
}

void meeting_hear(ranks *self, message *offered)
{
    channel *on = channel_of(self, offered);
    meeting *one = on ? find(self, on, offered->head.number) : NULL;
    if (on && !one && (one = meeting_new(on, offered->head.number, NULL)))
        enlist(self, one);
    if (!one) {
        message_free(offered);
        links_starve(self);
        return;
    }
    offered->earlier_offer = one->offers;
    one->offers = offered;
    one->offer_count++;
    if (one->is_joined && one->offer_count == channel_partner_count(one->on) && !self->loss)
        decide(self, one);
    else if (refuse_if_in_vain(self, one))
        discard(self, one);
}

void meetings_refuse_vain_offers(ranks *self)
{
    for (meeting *one = meeting_after(self, NULL), *next; one; one = next) {
        next = meeting_after(self, one);
        if (refuse_if_in_vain(self, one))
            discard(self, one);
    }
}

void meetings_fail_all(ranks *self)
{
    for (meeting *one = NULL; (one = meeting_after(self, one));) {
        fail_for_loss(self, one);
        g_queue_push_tail_link(&self->over, &one->queued);
    }
    hashtable_clear(&self->meetings);
    self->waiting = 0;
}

static bool has_offer_from(const meeting *one, uint32_t rank)
{
    const message *offered = one->offers;
    while (offered && offered->peer != rank)
        offered = offered->earlier_offer;
    return offered != NULL;
}

static char *describe_wait(const meeting *one)
{
    prose words = {0};
    prose_add(&words, "is ");
    append_name(&words, one);
    if (one->is_agreed) {
        prose_add(&words, ", and is moving its data");
        return prose_finish(&words);
    }
    const channel *on = one->on;
    uint32_t missing = channel_partner_count(on) - one->offer_count;
    prose_add(&words, missing == 1 ? ", and is waiting for rank" : ", and is waiting for ranks");
    for (uint32_t i = 0, listed = 0; i < on->member_count && listed < LISTED_RANKS; i++) {
        if ((on->role != ROLE_COLLECTIVE || i != on->own_place) &&
            !has_offer_from(one, on->members[i]))
            prose_add(&words, "%s %u", listed++ ? "," : "", on->members[i]);
    }
    if (missing > LISTED_RANKS)
        prose_add(&words, " and %u more", missing - LISTED_RANKS);
    return prose_finish(&words);
}

void exchanges_describe(hd_runtime *runtime, exchange_visitor visit, void *context)
{
    ranks *self = runtime->ranks;
    pthread_mutex_lock(&self->work_lock);
    for (const meeting *one = NULL; (one = meeting_after(self, one));) {
        if (one->task)
            visit(context, one->task, describe_wait(one));
    }
    pthread_mutex_unlock(&self->work_lock);
}
