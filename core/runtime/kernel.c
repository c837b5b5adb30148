/* Kernels and reducers, which last as long as their runtime. */
#include "device/repertoire.h"
#include "error.h"
#include "runtime.h"

static void kernel_free(void *pointer)
{
    hd_kernel *self = pointer;
    repertoire_free(self->repertoire);
    g_free(self->name);
    g_free(self);
}

static hd_kernel *add_kernel(hd_runtime *runtime, const char *name, hd_cpu_function cpu)
{
    hd_kernel *added = g_new(hd_kernel, 1);
    *added = (hd_kernel){
        .runtime = runtime, .cpu = cpu, .name = g_strdup(name), .index = runtime->kernels->len};
    g_ptr_array_add(runtime->kernels, added);
    return added;
}

void kernels_init(hd_runtime *self)
{
    pthread_mutex_init(&self->registry_lock, NULL);
    self->kernels = g_ptr_array_new_with_free_func(kernel_free);
    self->reducers = g_ptr_array_new_with_free_func(g_free);
    self->builtin[BUILTIN_ACQUIRE] = add_kernel(self, "acquire", NULL);
    self->builtin[BUILTIN_JOIN] = add_kernel(self, "end of commute", NULL);
    self->builtin[BUILTIN_DROP] = add_kernel(self, "drop", NULL);
    self->builtin[BUILTIN_EVENT] = add_kernel(self, "event", NULL);
    self->builtin[BUILTIN_RELEASE] = add_kernel(self, "end of scope", NULL);
    self->own_kernels = g_hash_table_new(g_str_hash, g_str_equal);
}

hd_kernel *runtime_own_kernel(hd_runtime *self, const char *name)
{
    pthread_mutex_lock(&self->registry_lock);
    hd_kernel *found = g_hash_table_lookup(self->own_kernels, name);
    if (!found) {
        found = add_kernel(self, name, NULL);
        g_hash_table_insert(self->own_kernels, found->name, found);
    }
    pthread_mutex_unlock(&self->registry_lock);
    return found;
}

void kernels_free_states(hd_runtime *self)
{
    for (guint i = 0; i < self->kernels->len; i++)
        repertoire_free_states(g_ptr_array_index(self->kernels, i));
}

void kernels_free(hd_runtime *self)
{
    g_hash_table_destroy(self->own_kernels);
    g_ptr_array_free(self->kernels, TRUE);
    g_ptr_array_free(self->reducers, TRUE);
    pthread_mutex_destroy(&self->registry_lock);
}

const char *runtime_kernel_name(hd_runtime *self, uint32_t index)
{
    pthread_mutex_lock(&self->registry_lock);
    const hd_kernel *found =
        index < self->kernels->len ? g_ptr_array_index(self->kernels, index) : NULL;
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
    *reducer = g_new(hd_reducer, 1);
    **reducer = (hd_reducer){init, combine};
    pthread_mutex_lock(&runtime->registry_lock);
    g_ptr_array_add(runtime->reducers, *reducer);
    pthread_mutex_unlock(&runtime->registry_lock);
    return HD_OK;
}
