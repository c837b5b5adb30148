/* A driver may call back after the event's end has been seen, and a dead one may never do so.
 * Closing therefore cannot wait for callbacks. It mutes the bell, which each of them keeps alive
 * and which is all that they touch. The host never unloads a plugin's code. */
#include "bell.h"

#include <glib.h>
#include <pthread.h>

struct bell {
    pthread_mutex_t lock;
    size_t holders;
    const hd_device_host *services; /* NULL once muted */
    uint32_t device;
};

bell *bell_new(const hd_device_host *services, uint32_t device)
{
    bell *self = g_new(bell, 1);
    *self = (bell){.holders = 1, .services = services, .device = device};
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static void unlock_and_let_go(bell *self)
{
    bool last = --self->holders == 0;
    pthread_mutex_unlock(&self->lock);
    if (last) {
        pthread_mutex_destroy(&self->lock);
        g_free(self);
    }
}

void bell_drop(bell *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->services = NULL;
    unlock_and_let_go(self);
}

static void CL_CALLBACK ring(cl_event event, cl_int status, void *context)
{
    (void)event;
    (void)status;
    bell *self = context;
    pthread_mutex_lock(&self->lock);
    if (self->services)
        self->services->ring(self->services, self->device);
    unlock_and_let_go(self);
}

bool bell_hang_on(bell *self, const opencl_api *cl, cl_event event)
{
    pthread_mutex_lock(&self->lock);
    self->holders++;
    pthread_mutex_unlock(&self->lock);
    if (cl->SetEventCallback(event, CL_COMPLETE, ring, self) == CL_SUCCESS)
        return true;
    ring(event, CL_COMPLETE, self);
    return false;
}
