#include "latch.h"

void latch_raise(latch *self)
{
    pthread_mutex_lock(&self->lock);
    self->count++;
    pthread_cond_broadcast(&self->raised);
    pthread_mutex_unlock(&self->lock);
}

void latch_await(latch *self, unsigned count)
{
    pthread_mutex_lock(&self->lock);
    while (self->count < count)
        pthread_cond_wait(&self->raised, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

unsigned latch_count(latch *self)
{
    pthread_mutex_lock(&self->lock);
    unsigned count = self->count;
    pthread_mutex_unlock(&self->lock);
    return count;
}
