/* The cases that every kind of plugin has, and the list of kinds. */
#include "verdict.h"

#include <dlfcn.h>

static const suite *const suites[] = {&scheduler_suite, &device_suite, &profiler_suite,
                                      &transport_suite};

/* The loader has already accepted it. */
static const char *loads_alone(const subject *tested)
{
    void *library = dlopen(tested->path, RTLD_NOW | RTLD_NOLOAD);
    require(library, "%s", dlerror());
    require(!dlsym(library, "hd_open"), "it links libheddle");
    dlclose(library);
    return NULL;
}

static const check_case common_cases[] = {
    {"load", "It loads without libheddle, and has a sound descriptor, options and required slots",
     loads_alone, .is_needed_by_the_rest = true},
    {0},
};

static void add_table(GPtrArray *cases, const check_case *table)
{
    for (; table->name; table++)
        g_ptr_array_add(cases, (void *)table);
}

GPtrArray *cases_of_kind(const char *kind)
{
    GPtrArray *cases = g_ptr_array_new();
    add_table(cases, common_cases);
    for (size_t i = 0; i < G_N_ELEMENTS(suites); i++) {
        if (!g_str_equal(suites[i]->kind, kind))
            continue;
        for (const check_case *const *table = suites[i]->tables; *table; table++)
            add_table(cases, *table);
    }
    return cases;
}
