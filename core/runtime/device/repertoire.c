#include "repertoire.h"

#include "dialect/dialect.h"
#include "error.h"
#include "runtime.h"

static bool is_listed(const char *const *list, const char *name)
{
    return list && g_strv_contains(list, name);
}

/* A terminated copy that lasts as long as the repertoire, or NULL if memory is short. */
static void *keep(repertoire *self, const void *bytes, size_t size)
{
    char *copy = array_reserve(&self->owned, 1) && size < PTRDIFF_MAX ? malloc(size + 1) : NULL;
    if (!copy)
        return NULL;
    copy[size] = '\0';
    return self->owned.items[self->owned.count++] = memcpy(copy, bytes, size);
}

/* Swaps a copy in, unless the text is NULL. False if memory is short. */
static bool keep_text(repertoire *self, const char **text)
{
    return !*text || (*text = keep(self, *text, strlen(*text)));
}

static hd_status out_of_memory(void)
{
    return error_no_memory("a kernel");
}

static hd_status check_code(const hd_code *code)
{
    if (!code->format || !*code->format)
        return error_set(HD_INVALID, "it has no format");
    bool is_function = g_str_equal(code->format, HD_FORMAT_FUNCTION);
    if (is_function ? !code->function : !code->data)
        return error_set(HD_INVALID, "it has no `%s`", is_function ? "function" : "data");
    if (!code->family && !g_str_equal(code->format, HD_FORMAT_PORTABLE))
        return error_set(HD_INVALID, "it has format \"%s\", so it needs a family", code->format);
    return HD_OK;
}

static hd_status copy_code(repertoire *self, const hd_code *given, size_t given_size)
{
    hd_code code;
    hd_status status = descriptor_copy(&code, sizeof code, given, given_size, "hd_code");
    if (status || (status = check_code(&code)))
        return status;
    code.size = sizeof code;
    code.line = MAX(code.line, 1);
    code.portable = NULL;
    if (code.data && !code.data_size)
        code.data_size = strlen(code.data);
    if (!keep_text(self, &code.format) || !keep_text(self, &code.family) ||
        !keep_text(self, &code.entry) || !keep_text(self, &code.file) ||
        (code.data && !(code.data = keep(self, code.data, code.data_size))) ||
        !array_reserve(&self->codes, 1))
        return error_no_memory("a kernel's code");
    if (g_str_equal(code.format, HD_FORMAT_PORTABLE)) {
        hd_portable *facts;
        if ((status = dialect_check(&code, &facts)))
            return status;
        code.portable = facts;
        code.needs |= facts->needs;
        code.threads = facts->threads;
    }
    self->codes.items[self->codes.count++] = code;
    return HD_OK;
}

static hd_status copy_codes(repertoire *self, const hd_kernel_desc *desc)
{
    if (desc->code_count && (!desc->codes || desc->codes->size < offsetof(hd_code, portable)))
        return error_set(HD_INVALID, "its `codes` is NULL, or has no `size`; use HD_CODE");
    for (size_t i = 0; i < desc->code_count; i++) {
        const hd_code *given = (const hd_code *)((const char *)desc->codes + i * desc->codes->size);
        if (copy_code(self, given, desc->codes->size))
            return desc->code_count > 1 ? error_prefix("codes[%zu]", i) : hd_last_error()->code;
    }
    return HD_OK;
}

static hd_status copy_parts(repertoire *self, const hd_runtime *runtime, const hd_kernel_desc *desc)
{
    if (desc->part_count > MAX_LANES || (desc->part_count && !desc->parts))
        return error_set(HD_INVALID, "its `parts` is NULL, or longer than any cluster");
    for (size_t i = 0; i < desc->part_count; i++) {
        const hd_kernel *part = desc->parts[i];
        if (!part || part->runtime != runtime || !part->cpu || (part->flags & HD_KERNEL_ON_HOST))
            return error_set(HD_INVALID,
                             "parts[%zu] must be a kernel of this runtime, with a `cpu` function "
                             "that any device may run",
                             i);
    }
    self->part_count = (uint32_t)desc->part_count;
    if (self->part_count)
        self->parts = (hd_kernel **)keep(self, desc->parts, desc->part_count * sizeof(hd_kernel *));
    return self->parts || !self->part_count ? HD_OK : out_of_memory();
}

static void note_obstacle(fit *self, const char *words)
{
    if (!self->obstacle)
        self->obstacle = words_copy(words);
}

/* There is room for each code, an operator and a `cpu` function. */
static void add_choice(fit *self, choice added)
{
    self->choices.items[self->choices.count++] = added;
}

/* `*chosen` has no way if the device passes the code over. */
static hd_status try_code(const device *on, const hd_code *code, fit *result, choice *chosen)
{
    *chosen = (choice){.code = code};
    if ((code->family && !g_str_equal(code->family, on->desc->family)) ||
        !is_listed(on->desc->formats, code->format))
        return HD_OK;
    if (code->needs & ~on->desc->capabilities) {
        note_obstacle(result, code->needs & ~on->desc->capabilities & HD_CAN_F64
                                  ? "the kernel needs f64, which the device lacks"
                                  : "the kernel needs a capability that the device lacks");
        return HD_OK;
    }
    if (g_str_equal(code->format, HD_FORMAT_FUNCTION)) {
        chosen->way = on->queued ? HD_WAY_FUNCTION : 0;
        return HD_OK;
    }
    unsigned errors = *error_counter();
    hd_status status = on->plugin->table.device.build(on->plugin->state, on->index_in_plugin, code,
                                                      &chosen->built);
    if (status == HD_UNAVAILABLE || status == HD_DEVICE_LOST)
        note_obstacle(result, error_since(errors, status));
    else if (status)
        return error_set(status, "%s cannot build it: %s", on->name, error_since(errors, status));
    else
        chosen->way = code->portable ? HD_WAY_PORTABLE : HD_WAY_NATIVE;
    return HD_OK;
}

/* Code for the family comes before portable source. */
static hd_status list_codes(const repertoire *self, const device *on, fit *result)
{
    for (int portable = 0; portable < 2; portable++) {
        for (uint32_t i = 0; i < self->codes.count; i++) {
            const hd_code *code = &self->codes.items[i];
            choice chosen = {0};
            hd_status status =
                (code->portable != NULL) == portable ? try_code(on, code, result, &chosen) : HD_OK;
            if (status)
                return status;
            if (chosen.way == HD_WAY_FUNCTION &&
                !(chosen.queues = calloc(on->desc->queue_count, sizeof *chosen.queues)))
                return out_of_memory();
            if (chosen.way)
                add_choice(result, chosen);
        }
    }
    return HD_OK;
}

/* A cluster of 0 stands for the whole device, and a kind of NULL for any. */
static uint32_t count_engines(const device *on, const char *kind, uint64_t cluster)
{
    uint32_t count = 0;
    for (size_t i = 0; i < on->desc->engine_count; i++) {
        const hd_engine_desc *one = device_engine(on, i);
        count += (!cluster || one->cluster == cluster) && (!kind || !g_strcmp0(kind, one->kind));
    }
    return count;
}

static const char *kind_on(const device *on, const char *wanted)
{
    return wanted && count_engines(on, wanted, 0) ? wanted : NULL;
}

static bool fit_parts(const repertoire *self, const device *on, fit *result)
{
    for (uint32_t i = 0; i < self->part_count; i++)
        result->engine_kinds[i] = kind_on(on, self->parts[i]->repertoire->engine);
    bool fits = self->part_count <= count_engines(on, NULL, 1);
    for (uint32_t i = 0; fits && i < self->part_count; i++) {
        uint32_t alike = 0;
        for (uint32_t k = 0; k < self->part_count; k++)
            alike += !g_strcmp0(result->engine_kinds[i], result->engine_kinds[k]);
        fits = alike <= count_engines(on, result->engine_kinds[i], 1);
    }
    if (!fits)
        note_obstacle(result, "the device has no cluster with an engine for each of its parts");
    return fits;
}

static void fit_engines(const repertoire *self, const device *on, fit *result)
{
    result->in_parts = self->part_count && fit_parts(self, on, result);
    if (!result->in_parts)
        result->engine_kinds[0] = kind_on(on, self->engine);
    if (!(on->flags & HD_DEVICE_STARTS_TOGETHER))
        return;
    if (!result->in_parts || self->part_count == 1)
        result->most_together = count_engines(on, result->engine_kinds[0], 0);
    for (size_t i = 0; result->in_parts && i < on->desc->engine_count; i++)
        result->most_together = MAX(result->most_together, (uint32_t)device_engine(on, i)->cluster);
}

static hd_status fit_queued(const hd_kernel *kernel, const device *on, fit *result)
{
    const repertoire *self = kernel->repertoire;
    if (kernel->flags & HD_KERNEL_ON_HOST) {
        note_obstacle(result, "the kernel runs only on a host device, such as cpu");
        return HD_OK;
    }
    if (!(result->engine_kinds = (const char **)calloc(self->part_count + 1, sizeof(char *))))
        return out_of_memory();
    fit_engines(self, on, result);
    if (is_listed(on->desc->operators, kernel->name))
        add_choice(result, (choice){.way = HD_WAY_OPERATOR});
    hd_status status = list_codes(self, on, result);
    if ((on->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS) && (kernel->cpu || result->in_parts))
        add_choice(result, (choice){.way = HD_WAY_CPU});
    return status;
}

/* What one host device builds is a function that they all can call. */
static hd_status fit_host(hd_kernel *kernel, const device *on, fit *result)
{
    hd_status status = kernel->cpu ? HD_OK : list_codes(kernel->repertoire, on, result);
    if (!status && result->choices.count)
        memcpy(&kernel->cpu, &result->choices.items[0].built, sizeof kernel->cpu);
    return status;
}

static void note_mismatch(const device *on, fit *result)
{
    prose taken = {0};
    if (on->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS)
        prose_add(&taken, "a `cpu` function");
    for (const char *const *format = on->desc->formats; format && *format; format++)
        prose_add(&taken, "%s\"%s\"", taken.length ? " or " : "", *format);
    AUTO_WORDS char *list = prose_finish(&taken);
    AUTO_WORDS char *words = words_format("the kernel has no code for it; it takes %s",
                                          *list ? list : "only its own operators");
    note_obstacle(result, words);
}

static hd_status fit_devices(hd_kernel *kernel)
{
    const hd_runtime *runtime = kernel->runtime;
    fit *fits = kernel->repertoire->fits;
    for (size_t i = 0; i < runtime->device_count; i++) {
        if (!array_reserve(&fits[i].choices, kernel->repertoire->codes.count + 2))
            return out_of_memory();
    }
    hd_status status = HD_OK;
    for (size_t i = 0; i < runtime->device_count && !status; i++) {
        if (!runtime->devices[i].queued)
            status = fit_host(kernel, &runtime->devices[i], &fits[i]);
    }
    for (size_t i = 0; i < runtime->device_count && !status; i++) {
        const device *on = &runtime->devices[i];
        if (on->queued)
            status = fit_queued(kernel, on, &fits[i]);
        if (on->queued ? fits[i].choices.count > 0 : kernel->cpu != NULL)
            kernel->devices |= device_bit(i);
        else
            note_mismatch(on, &fits[i]);
    }
    return status;
}

hd_status repertoire_create(hd_kernel *kernel, const hd_kernel_desc *desc)
{
    const hd_runtime *runtime = kernel->runtime;
    repertoire *self = kernel->repertoire =
        calloc(1, sizeof *self + runtime->device_count * sizeof(fit));
    if (!self)
        return out_of_memory();
    self->engine = desc->engine;
    self->device_count = (uint32_t)runtime->device_count;
    for (uint32_t i = 0; i < self->device_count; i++)
        self->fits[i].most_together = 1;
    hd_status status = keep_text(self, &self->engine) ? copy_codes(self, desc) : out_of_memory();
    if (status || (status = copy_parts(self, runtime, desc)) || (status = fit_devices(kernel)))
        return status;
    kernel->traits |= kernel->devices == runtime->all_devices ? 0 : TRAIT_RESTRICTED;
    kernel->particular = !kernel->devices || (runtime->checker && runtime->queued_count);
    for (uint32_t i = 0; i < self->codes.count; i++)
        kernel->particular |= self->codes.items[i].portable != NULL;
    return HD_OK;
}

void repertoire_free_states(const hd_kernel *kernel)
{
    const repertoire *self = kernel->repertoire;
    for (uint32_t i = 0; self && i < self->device_count; i++) {
        size_t queue_count = kernel->runtime->devices[i].desc->queue_count;
        for (uint32_t k = 0; k < self->fits[i].choices.count; k++) {
            hd_queue *queues = self->fits[i].choices.items[k].queues;
            for (size_t q = 0; queues && q < queue_count; q++) {
                if (queues[q].free_state)
                    queues[q].free_state(queues[q].state);
            }
            free(queues);
        }
    }
}

void repertoire_free(repertoire *self)
{
    if (!self)
        return;
    for (uint32_t i = 0; i < self->device_count; i++) {
        free(self->fits[i].choices.items);
        free((void *)self->fits[i].engine_kinds);
        words_free(self->fits[i].obstacle);
    }
    for (uint32_t i = 0; i < self->codes.count; i++)
        dialect_free((hd_portable *)self->codes.items[i].portable);
    for (uint32_t i = 0; i < self->owned.count; i++)
        free(self->owned.items[i]);
    free(self->codes.items);
    free((void *)self->owned.items);
    free(self);
}
