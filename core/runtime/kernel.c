/* Kernels and reducers, which last as long as their runtime. */
#include "device/repertoire.h"
#include "error.h"
#include "runtime.h"

/* NULL if memory is short. */
static hd_kernel *add_kernel(hd_runtime *runtime, const char *name, hd_cpu_function cpu)
{
    size_t name_size = strlen(name) + 1;
    hd_kernel *added =
        array_reserve(&runtime->kernels, 1) ? malloc(sizeof *added + name_size) : NULL;
    if (!added)
        return NULL;
    *added = (hd_kernel){.runtime = runtime, .cpu = cpu, .index = runtime->kernels.count};
    added->name = memcpy(added + 1, name, name_size);
    return runtime->kernels.items[runtime->kernels.count++] = added;
}

hd_status kernels_init(hd_runtime *self)
{
    static const char *const names[BUILTIN_COUNT] = {
        [BUILTIN_ACQUIRE] = "acquire", [BUILTIN_JOIN] = "end of commute",  [BUILTIN_DROP] = "drop",
        [BUILTIN_EVENT] = "event",     [BUILTIN_RELEASE] = "end of scope",
    };
    for (size_t i = 0; i < BUILTIN_COUNT; i++) {
        if (!(self->builtin[i] = add_kernel(self, names[i], NULL)))
            return error_no_memory("a runtime");
    }
    return HD_OK;
}

hd_kernel *runtime_own_kernel(hd_runtime *self, const char *name)
{
    uint64_t key = hash_bytes(name, strlen(name));
    pthread_mutex_lock(&self->registry_lock);
    hd_kernel *found = hashtable_find(&self->own_kernels, key);
    while (found && strcmp(found->name, name) != 0)
        found = hashtable_find_another(&found->by_name);
    if (!found && (found = add_kernel(self, name, NULL)))
        hashtable_add(&self->own_kernels, &found->by_name, key);
    pthread_mutex_unlock(&self->registry_lock);
    return found;
}

void kernels_free_states(hd_runtime *self)
{
    for (uint32_t i = 0; i < self->kernels.count; i++)
        repertoire_free_states(self->kernels.items[i]);
}

void kernels_free(hd_runtime *self)
{
    hashtable_clear(&self->own_kernels);
    for (uint32_t i = 0; i < self->kernels.count; i++) {
        repertoire_free(self->kernels.items[i]->repertoire);
        free(self->kernels.items[i]);
    }
    for (uint32_t i = 0; i < self->reducers.count; i++)
        free(self->reducers.items[i]);
    free((void *)self->kernels.items);
    free((void *)self->reducers.items);
    pthread_mutex_destroy(&self->registry_lock);
}

const char *runtime_kernel_name(hd_runtime *self, uint32_t index)
{
    pthread_mutex_lock(&self->registry_lock);
    const hd_kernel *found = index < self->kernels.count ? self->kernels.items[index] : NULL;
    pthread_mutex_unlock(&self->registry_lock);
    return found ? found->name : NULL;
}

static bool is_an_operator(const hd_runtime *runtime, const char *name)
{
    for (size_t i = 0; i < runtime->device_count; i++) {
        const char *const *operators = runtime->devices[i].desc->operators;
        if (operators && g_strv_contains(operators, name))
            return true;
    }
    return false;
}

hd_status hd_kernel_create_sized(hd_runtime *runtime, size_t desc_size, const hd_kernel_desc *desc,
                                 hd_kernel **kernel)
{
    hd_kernel_desc ours;
    hd_status status = runtime_check(runtime);
    if (status || (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_kernel_desc")))
        return status;
    if (!ours.name || !*ours.name)
        return error_set(HD_INVALID, "a kernel needs a name");
    if (!ours.cpu && !ours.code_count && !ours.part_count && !is_an_operator(runtime, ours.name))
        return error_set(HD_INVALID, "kernel \"%s\" has no implementation", ours.name);
    if (!kernel)
        return error_set(HD_INVALID, "the place for kernel \"%s\" is NULL", ours.name);
    if (ours.flags & ~(uint64_t)(HD_KERNEL_WAITS | HD_KERNEL_ON_HOST | HD_KERNEL_DELEGATES |
                                 HD_KERNEL_TOGETHER | HD_KERNEL_CPU_SCRATCH))
        return error_set(HD_INVALID, "kernel \"%s\" has flags that are unknown", ours.name);
    pthread_mutex_lock(&runtime->registry_lock);
    hd_kernel *added = add_kernel(runtime, ours.name, ours.cpu);
    pthread_mutex_unlock(&runtime->registry_lock);
    if (!added)
        return error_no_memory("a kernel");
    added->traits = ours.flags & HD_KERNEL_WAITS ? TRAIT_WAITS : 0;
    added->flags = ours.flags;
    if (ours.flags & (HD_KERNEL_WAITS | HD_KERNEL_DELEGATES))
        added->flags |= HD_KERNEL_ON_HOST;
    if (repertoire_create(added, &ours))
        return error_prefix("kernel \"%s\" was refused", ours.name);
    *kernel = added;
    return HD_OK;
}

hd_status hd_reducer_create(hd_runtime *runtime, hd_kernel *init, hd_kernel *combine,
                            hd_reducer **reducer)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!init || !combine || init->runtime != runtime || combine->runtime != runtime)
        return error_set(HD_INVALID, "a reducer needs an init and a combine kernel of its runtime");
    if (!init->cpu || !combine->cpu)
        return error_set(HD_INVALID,
                         "a reducer's kernels run on the host, so they need `cpu` functions");
    if (!reducer)
        return error_set(HD_INVALID, "the place for the reducer is NULL");
    pthread_mutex_lock(&runtime->registry_lock);
    hd_reducer *added = array_reserve(&runtime->reducers, 1) ? malloc(sizeof *added) : NULL;
    if (added) {
        *added = (hd_reducer){init, combine};
        *reducer = runtime->reducers.items[runtime->reducers.count++] = added;
    }
    pthread_mutex_unlock(&runtime->registry_lock);
    return added ? HD_OK : error_no_memory("a reducer");
}
