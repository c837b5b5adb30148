/* Ranks whose programs differ may each wait for a transfer that the other will never submit. */
#include "meeting.h"
#include "step.h"

/* A rank that offers a transfer which this one has gone past without submitting. */
static bool find_stray(ranks *self, uint32_t *peer)
{
    for (const meeting *one = NULL; (one = meeting_after(self, one));) {
        if (!channel_is_inferred(one->on) || one->number < one->on->next || !one->offers)
            continue;
        const message *offered = one->offers;
        if (signature_is_past(self->signature, offered->head.terms.subject)) {
            *peer = offered->peer;
            return true;
        }
    }
    return false;
}

void divergence_look(ranks *self)
{
    domain *top = &self->runtime->domain;
    spin_lock(&top->lock);
    pthread_mutex_lock(&self->work_lock);
    if (top->owners && (self->has_diverged || find_stray(self, &self->diverged_from)))
        links_give_up(self, HD_FAILED, "rank %u and rank %u cannot go on, as their programs differ",
                      self->rank, self->diverged_from);
    pthread_mutex_unlock(&self->work_lock);
    spin_unlock(&top->lock);
}
