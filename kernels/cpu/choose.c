#include "choose.h"

#include <heddle/heddle.h>

#include <stdlib.h>

struct instruction_set {
    const char *name;
    const cpu_kernel *tables[6];
};

DECLARE_TABLES(avx2);

static const instruction_set sets[] = {
    {"avx2",
     {gemm_kernels_avx2, linear_kernels_avx2, convert_kernels_avx2, token_kernels_avx2,
      row_kernels_avx2, blas_kernels}},
    {"portable", {0}},
    {"reference", {0}},
};

hd_status instruction_set_find(const char *name, const instruction_set **found)
{
    name = name ? name : getenv("HEDDLE_OPS_ISA");
    for (*found = sets; *found < sets + 3; ++*found)
        if (!name || strcmp(name, (*found)->name) == 0)
            return HD_OK;
    return hd_set_error(HD_INVALID, "there is no instruction set called \"%s\"", name);
}

const char *instruction_set_name(const instruction_set *set)
{
    return set->name;
}

cpu_kernel cpu_kernel_choose(const instruction_set *set, const char *name, uint32_t type)
{
    for (size_t i = 0; i < 6 && set->tables[i]; i++)
        for (const cpu_kernel *one = set->tables[i]; one->name; one++)
            if (strcmp(one->name, name) == 0 && (!one->type || one->type == type))
                return *one;
    const portable_kernel *portable = portable_find(name, type);
    return (cpu_kernel){
        name, type, .run = portable && set != &sets[2] ? portable->on_host : reference_find(name)};
}
