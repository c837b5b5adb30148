#include "parameters.h"

#include "memory.h"

static bool holds(const parameter *known, const void *value, size_t size)
{
    return known->size == size && memcmp(known->value, value, size) == 0;
}

static void remember(parameter *known, const void *value, size_t size)
{
    if (known->size != size)
        known->value = g_realloc(known->value, size);
    known->size = size;
    memcpy(known->value, value, size);
}

static bool succeeded(binder *self, cl_uint index, cl_int error)
{
    if (error) {
        self->target->parameters[index].size = 0;
        self->status = device_fail(self->owner, error, "cannot set parameter %u", index);
    }
    return !error;
}

static bool set(binder *self, cl_uint index, const void *value, size_t size)
{
    return succeeded(self, index,
                     self->owner->cl->SetKernelArg(self->target->kernel, index, size, value));
}

void bind_value(binder *self, const void *value, size_t size)
{
    cl_uint index = self->next++;
    parameter *known = &self->target->parameters[index];
    if (self->status == HD_OK && !holds(known, value, size) && set(self, index, value, size))
        remember(known, value, size);
}

void bind_buffer(binder *self, cl_mem buffer)
{
    bind_value(self, &buffer, sizeof(cl_mem));
}

void bind_place(binder *self, hd_place place, const hd_operand *operand)
{
    device *owner = self->owner;
    cl_uint index = self->next++;
    parameter *known = &self->target->parameters[index];
    uint64_t releases = atomic_load_explicit(&owner->releases, memory_order_relaxed);
    void *handle = place.handle;
    if (self->status != HD_OK ||
        (known->releases == releases && holds(known, &handle, sizeof handle)))
        return;

    /* The program may release a wrapped handle unseen, and get its value again for other memory. */
    bool is_address = handle && owner->settings->unified;
    bool wrapped = handle && !is_address && operand && !memory_is_own(owner, handle);
    if (wrapped && (self->status = memory_vet(owner, place, operand)) != HD_OK)
        return;
    if (is_address
            ? succeeded(self, index,
                        owner->cl->SetKernelArgSVMPointer(self->target->kernel, index, handle))
            : set(self, index, &handle, sizeof handle)) {
        remember(known, &handle, sizeof handle);
        known->releases = wrapped ? UINT64_MAX : releases;
    }
}
