/* The devices' queues, and the choice of what runs next and where. Any thread may call these. */
#ifndef HEDDLE_ASCEND_SIM_DISPATCH_H
#define HEDDLE_ASCEND_SIM_DISPATCH_H

#include "cores.h"

enum {
    LAUNCH_QUEUES = 8,
    MOST_DEVICES = 32
};

typedef struct dispatcher dispatcher;

/* No block starts while `threads` are running. NULL if there is no memory. */
dispatcher *dispatch_create(const hd_host *host, const hd_device_host *services, uint32_t devices,
                            uint32_t clusters, uint32_t threads);
void dispatch_destroy(dispatcher *self);

/* As the slots of hd_device_table. */
hd_status dispatch_launch(dispatcher *self, const hd_launch *launch, const shape *needs);
hd_status dispatch_copy(dispatcher *self, const hd_copy *copy);
hd_status dispatch_poll(dispatcher *self, uint32_t device, uint32_t queue);
void dispatch_watch(dispatcher *self, uint32_t device, uint32_t queue, uint64_t number);

#endif
