#include "sets.h"

#include "processor.h"

#ifdef HAVE_BLAS
#define BLAS_TABLE blas_kernels
#else
#define BLAS_TABLE NULL
#endif

#define ALL_TABLES(isa)                                                       \
    .is_built = true, .tables = {gemm_kernels_##isa,    linear_kernels_##isa, \
                                 convert_kernels_##isa, token_kernels_##isa,  \
                                 row_kernels_##isa,     attend_kernels_##isa, \
                                 conv2d_kernels_##isa,  BLAS_TABLE}

DECLARE_TABLES(avx2);
DECLARE_TABLES(avx512);
DECLARE_TABLES(avx512_bf16);
DECLARE_TABLES(neon);
DECLARE_TABLES(neon_dot);

const instruction_set instruction_sets[] = {
    {"avx512-bf16", FEATURE_AVX512_BF16, .extends = "avx512",
#ifdef BUILT_AVX512_BF16
     .is_built = true, .tables = {gemm_kernels_avx512_bf16}
#endif
    },
    {"avx512", .needs = FEATURE_AVX512,
#ifdef BUILT_AVX512
     ALL_TABLES(avx512)
#endif
    },
    {"avx2", .needs = FEATURE_AVX2,
#ifdef BUILT_AVX2
     ALL_TABLES(avx2)
#endif
    },
    {"neon-dot", FEATURE_NEON_DOT, .extends = "neon",
#ifdef BUILT_NEON_DOT
     .is_built = true, .tables = {gemm_kernels_neon_dot, linear_kernels_neon_dot}
#endif
    },
    {"neon", .needs = FEATURE_NEON,
#ifdef BUILT_NEON
     ALL_TABLES(neon)
#endif
    },
    {"blas", .needs = 0,
#ifdef HAVE_BLAS
     .is_built = true, .tables = {blas_kernels}
#endif
    },
    {"portable", .is_built = true},
    {"reference", .is_built = true},
    {0},
};

const instruction_set *instruction_set_named(const char *name)
{
    for (const instruction_set *set = instruction_sets; name && set->name; set++)
        if (strcmp(set->name, name) == 0)
            return set;
    return NULL;
}

bool instruction_set_runs(const instruction_set *set)
{
    return set->is_built && !(set->needs & ~processor_features());
}

const instruction_set *instruction_set_best(void)
{
    const instruction_set *set = instruction_sets;
    while (!instruction_set_runs(set))
        set++;
    return set;
}

size_t instruction_set_variants(const instruction_set *set, const char *name, uint32_t type,
                                const cpu_kernel *found[MOST_VARIANTS])
{
    size_t count = 0;
    for (const cpu_kernel *const *table = set->tables; *table; table++)
        for (const cpu_kernel *one = *table; one->name && count < MOST_VARIANTS; one++)
            if (strcmp(one->name, name) == 0 && (!one->type || one->type == type))
                found[count++] = one;
    const instruction_set *base = instruction_set_named(set->extends);
    return count || !base ? count : instruction_set_variants(base, name, type, found);
}
