#include "processor.h"

#include <stdbool.h>
#include <stdio.h>

#if defined(__x86_64__)
#include <cpuid.h>

/* The builtin also asks whether the system saves the registers. Not all compilers know "f16c". */
unsigned processor_features(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_F16C) || !__builtin_cpu_supports("avx2") ||
        !__builtin_cpu_supports("fma"))
        return 0;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl") ||
        !__builtin_cpu_supports("avx512vnni"))
        return FEATURE_AVX2;
    bool has_bf16 = __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & 1U << 5;
    return FEATURE_AVX2 | FEATURE_AVX512 | (has_bf16 ? FEATURE_AVX512_BF16 : 0);
}

/* The vendor, and the family, model and stepping: a virtual machine's brand name may be vague. */
void processor_model(char *text, size_t size)
{
    unsigned vendor[3] = {0}, signature = 0, unused = 0;
    __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    (void)snprintf(text, size, "%.12s-%x", (const char *)vendor, signature);
}

#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

unsigned processor_features(void)
{
    int has_dot = 0;
    size_t size = sizeof has_dot;
    (void)sysctlbyname("hw.optional.arm.FEAT_DotProd", &has_dot, &size, NULL, 0);
    return FEATURE_NEON | (has_dot ? FEATURE_NEON_DOT : 0);
}

void processor_model(char *text, size_t size)
{
    size_t length = size;
    if (sysctlbyname("machdep.cpu.brand_string", text, &length, NULL, 0) != 0)
        (void)snprintf(text, size, "unknown");
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

unsigned processor_features(void)
{
    return FEATURE_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? FEATURE_NEON_DOT : 0);
}

void processor_model(char *text, size_t size)
{
    unsigned long id = 0;
    /* Linux answers this privileged read, where it says so. */
    if (getauxval(AT_HWCAP) & HWCAP_CPUID)
        __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    if (id)
        (void)snprintf(text, size, "arm-%lx", id);
    else
        (void)snprintf(text, size, "unknown");
}

#else

unsigned processor_features(void)
{
#ifdef __aarch64__
    return FEATURE_NEON;
#else
    return 0;
#endif
}

void processor_model(char *text, size_t size)
{
    (void)snprintf(text, size, "unknown");
}

#endif
