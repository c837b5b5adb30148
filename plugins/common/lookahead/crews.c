#include "crews.h"

#include <stdlib.h>

#define GUESSED_OVERHEAD_NS 1000
#define GUESSED_BYTES_PER_NS 4

static uint32_t find_or_add(crews *self, uint32_t worker)
{
    crew wanted = {.device = self->host->workers[worker]->device,
                   .memory = self->host->memory_of(self->host, worker)};
    for (uint32_t i = self->count; i-- > 0;) {
        if (self->all[i].device == wanted.device && self->all[i].memory == wanted.memory)
            return i;
    }
    self->all[self->count] = wanted;
    return self->count++;
}

bool crews_find(crews *self, const hd_sched_host *host)
{
    size_t workers = host->worker_count;
    *self = (crews){.host = host,
                    .all = calloc(workers, sizeof(crew)),
                    .of_worker = calloc(2 * workers, sizeof(uint32_t))};
    if (!self->all || !self->of_worker)
        return false;
    for (uint32_t worker = 0; worker < workers; worker++)
        self->of_worker[worker] = find_or_add(self, worker);
    uint32_t *members = self->of_worker + workers;
    for (uint32_t i = 0; i < self->count; i++) {
        self->all[i].workers = members;
        for (uint32_t worker = 0; worker < workers; worker++) {
            if (self->of_worker[worker] == i)
                members[self->all[i].size++] = worker;
        }
        members += self->all[i].size;
    }
    return true;
}

void crews_free(crews *self)
{
    free(self->all);
    free(self->of_worker);
}

uint64_t guess_duration(const hd_sched_host *host, const hd_sched_task *task)
{
    uint64_t guess = GUESSED_OVERHEAD_NS;
    hd_sched_operand used;
    for (size_t i = 0; host->operand(host, task, i, &used); i++)
        guess += used.bytes / GUESSED_BYTES_PER_NS;
    return guess;
}

uint64_t mean_duration(const crews *self, const hd_sched_task *task)
{
    double sum = 0;
    uint32_t known = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        uint64_t time = crew_may_run(self, i, task) ? crew_duration(self, i, task) : HD_NO_ESTIMATE;
        if (time != HD_NO_ESTIMATE) {
            sum += (double)time;
            known++;
        }
    }
    if (!known)
        return guess_duration(self->host, task);
    return sum < known ? 1 : sum / known < (double)INT64_MAX ? (uint64_t)(sum / known) : INT64_MAX;
}
