#include "choose.h"

#include <heddle/heddle.h>

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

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

hd_status instruction_set_find(const char *name, const instruction_set **found)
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

const char *instruction_set_name(const instruction_set *set)
{
    return set->name;
}

cpu_kernel cpu_kernel_choose(const instruction_set *set, const char *name, uint32_t type)
{
    const cpu_kernel *variants[MOST_VARIANTS];
    if (instruction_set_variants(set, name, type, variants))
        return *variants[0];
    const portable_kernel *portable =
        strcmp(set->name, "reference") != 0 ? portable_find(name, type) : NULL;
    return (cpu_kernel){name, type, .run = portable ? portable->on_host : reference_find(name)};
}
