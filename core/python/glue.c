#include "glue.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

hd_status glue_submit(hd_runtime *runtime, hd_kernel *kernel, const void *uses, size_t use_count,
                      const void *args, size_t args_size, const hd_task_desc *rest,
                      const char *file, int line, hd_task *task)
{
    hd_task_desc desc = rest ? *rest : (hd_task_desc){0};
    desc.kernel = kernel;
    desc.uses = uses;
    desc.use_count = use_count;
    desc.args = args;
    desc.args_size = args_size;
    return hd_submit_sized(runtime, sizeof desc, file, line, &desc, task);
}

hd_status glue_fail(hd_status code, const char *message)
{
    return hd_set_error(code, "%s", message);
}

static _Atomic(glue_loan *) returned;

void glue_return_loan(void *loan)
{
    glue_loan *self = loan;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t skipped = -(uintptr_t)self->spare & (page - 1);
    if (!self->is_shown && self->spare_size >= skipped + page)
        (void)madvise(self->spare + skipped, (self->spare_size - skipped) / page * page,
                      MADV_DONTNEED);
    self->next = atomic_load(&returned);
    while (!atomic_compare_exchange_weak(&returned, &self->next, self))
        continue;
}

glue_loan *glue_take_returned(void)
{
    return atomic_exchange(&returned, NULL);
}

void glue_note_failure(void *list, uint64_t task, const hd_error *cause)
{
    if (cause->code == HD_CANCELLED || cause->code == HD_ELIDED)
        return;
    hd_error copy = *cause;
    const char **texts[] = {&copy.message, &copy.kernel, &copy.file, &copy.device, &copy.detail};
    size_t count = sizeof texts / sizeof *texts, size = sizeof(glue_failure);
    for (size_t i = 0; i < count; i++)
        size += strlen(*texts[i]) + 1;
    glue_failure *self = malloc(size);
    if (!self)
        return; /* hd_wait_all still gives the earliest */
    char *room = (char *)(self + 1);
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(room, *texts[i], length);
        room += length;
    }
    _Atomic(glue_failure *) *head = list;
    *self = (glue_failure){atomic_load(head), task, copy};
    while (!atomic_compare_exchange_weak(head, &self->next, self))
        continue;
}

glue_failure *glue_take_failures(glue_failure **list)
{
    return atomic_exchange((_Atomic(glue_failure *) *)list, NULL);
}

/* A function has no state, so there is one for each power of two. */
#define EACH_POWER(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
#define DEFINE_GROUPS(power)                            \
    static uint32_t groups_##power(const hd_call *call) \
    {                                                   \
        (void)call;                                     \
        return 1U << (power);                           \
    }
#define NAME_GROUPS(power) groups_##power,
EACH_POWER(DEFINE_GROUPS)

hd_groups_function glue_groups(uint32_t most)
{
    static const hd_groups_function functions[] = {EACH_POWER(NAME_GROUPS)};
    size_t power = 0;
    while (power + 1 < sizeof functions / sizeof *functions && most >> (power + 1))
        power++;
    return functions[power];
}

void glue_free(void *memory)
{
    free(memory);
}
