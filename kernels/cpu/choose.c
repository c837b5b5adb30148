#include "choose.h"

#include "blas_guard.h"
#include "processor.h"
#include "tune.h"
#include "tune_cache.h"

#include <heddle/tools.h>

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

/* Stands for the first variant of each kernel. */
#define FIRST "first"

/* NULL if the variable is unset or empty, or the program is set-uid or otherwise privileged. */
static const char *setting(const char *name)
{
#ifdef __linux__
    const char *value = getauxval(AT_SECURE) ? NULL : getenv(name);
#else
    const char *value = issetugid() ? NULL : getenv(name);
#endif
    return value && value[0] ? value : NULL;
}

static char *names_that_run(void)
{
    GString *names = g_string_new(NULL);
    for (const instruction_set *set = instruction_sets; set->name; set++)
        if (instruction_set_runs(set))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", set->name);
    return g_string_free(names, FALSE);
}

static hd_status find_set(const char *name, const instruction_set **found)
{
    const char *origin = name ? "" : "HEDDLE_OPS_ISA: ";
    name = name ? name : setting("HEDDLE_OPS_ISA");
    const instruction_set *set = *found =
        name ? instruction_set_named(name) : instruction_set_best();
    if (set && instruction_set_runs(set))
        return HD_OK;
    g_autofree char *names = names_that_run();
    return hd_set_error(set ? HD_UNAVAILABLE : HD_INVALID, "%s%s \"%s\"; the choices here are %s",
                        origin,
                        !set            ? "there is no instruction set called"
                        : set->is_built ? "this processor lacks the instruction set"
                                        : "this build has no kernels for the instruction set",
                        name, names);
}

static void collect_variants(const instruction_set *set, GPtrArray *names)
{
    for (const cpu_kernel *const *table = set->tables; *table; table++)
        for (const cpu_kernel *one = *table; one->name; one++)
            if (one->variant &&
                !g_ptr_array_find_with_equal_func(names, one->variant, g_str_equal, NULL))
                g_ptr_array_add(names, (void *)one->variant);
}

/* Finds a copy of the name that will last. */
static hd_status find_variant(const instruction_set *set, const char *name, const char **found)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, FIRST);
    collect_variants(set, names);
    const instruction_set *base = instruction_set_named(set->extends);
    if (base)
        collect_variants(base, names);
    guint index = 0;
    if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, &index)) {
        *found = names->pdata[index];
        return HD_OK;
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return hd_set_error(HD_INVALID,
                        "HEDDLE_OPS_VARIANT: the %s kernels have no variant called \"%s\"; the "
                        "choices are %s",
                        set->name, name, list);
}

hd_status cpu_choice_make(const hd_runtime *runtime, const char *isa, cpu_choice *choice)
{
    hd_status status = find_set(isa, &choice->set);
    if (status != HD_OK || !choice->set)
        return status;
    const char *forced = setting("HEDDLE_OPS_VARIANT");
    const hd_setting *deterministic =
        hd_setup_setting(hd_runtime_setup(runtime), "runtime", "deterministic");
    choice->variant = deterministic && deterministic->integer ? FIRST : NULL;
    return forced ? find_variant(choice->set, forced, &choice->variant) : HD_OK;
}

/* NULL if there is no folder for it. The name holds all that the timings depend on. */
static char *cache_path(const instruction_set *set, const char *name, uint32_t type)
{
    const char *base = setting("XDG_CACHE_HOME"), *within = "";
    if (!base || !g_path_is_absolute(base))
        base = setting("HOME"), within = ".cache";
    if (!base || !g_path_is_absolute(base))
        return NULL;
    char model[128];
    processor_model(model, sizeof model);
    g_autofree char *file = g_strjoin("_", PACKAGE_VERSION, model, blas_core(), set->name, name,
                                      hd_type_describe(type).name, NULL);
    g_strcanon(file, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '-');
    return g_build_filename(base, within, "heddle", "tuning", file, NULL);
}

static const cpu_kernel *variant_named(const cpu_kernel *const variants[], size_t count,
                                       const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (g_strcmp0(variants[i]->variant, name) == 0)
            return variants[i];
    return NULL;
}

/* NULL if they cannot be timed. */
static const cpu_kernel *fastest(const instruction_set *set, const cpu_kernel *const variants[],
                                 size_t count, uint32_t type)
{
    g_autofree char *path = cache_path(set, variants[0]->name, type);
    bool is_newer = false;
    g_autofree char *known = path ? tune_cache_read(path, &is_newer) : NULL;
    const cpu_kernel *found = variant_named(variants, count, known);
    if (!found && (found = tune(variants, count, type)) && path && !is_newer)
        tune_cache_write(path, found->variant);
    return found;
}

cpu_kernel cpu_kernel_untuned(const cpu_choice *choice, const char *name, uint32_t type)
{
    const portable_kernel *portable =
        strcmp(choice->set->name, "reference") != 0 ? portable_find(name, type) : NULL;
    return (cpu_kernel){name, type, .run = portable ? portable->on_host : reference_find(name)};
}

cpu_kernel cpu_kernel_choose(const cpu_choice *choice, const char *name, uint32_t type)
{
    const cpu_kernel *variants[MOST_VARIANTS];
    size_t count = instruction_set_variants(choice->set, name, type, variants);
    if (!count)
        return cpu_kernel_untuned(choice, name, type);
    const cpu_kernel *found = choice->variant || count == 1
                                  ? variant_named(variants, count, choice->variant)
                                  : fastest(choice->set, variants, count, type);
    return found ? *found : *variants[0];
}
