/* Compiles a file of portable source into the program, as host functions and as a string.
 *
 *     #define HD_PORTABLE_FILE "axpy.hdk"
 *     #define HD_PORTABLE_TEXT axpy_text
 *     #include <heddle-plugin/portable-host.h>
 *
 * Each HD_KERNEL(name, ...) of the file becomes a static hd_cpu_function of that name, and
 * axpy_text is the source for hd_code.data; its name must be unique in the program. Files are
 * looked up along -I. HD_PORTABLE_HEAD may name another file to put first, with shared subroutines
 * or the types of a generic kernel. Include this header once for each file. It needs GCC or Clang,
 * and the program links with -lm.
 *
 * With -flto the string is made as the program links, when -I no longer applies. Then also define
 * HD_PORTABLE_FOLDER as the absolute path of the folder, in quotes, with a slash at its end. */
#ifndef HEDDLE_PLUGIN_PORTABLE_HOST_H
#define HEDDLE_PLUGIN_PORTABLE_HOST_H

#include <heddle-plugin/portable.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and declared names cannot have them. */

typedef unsigned int uint;

#define HD_UNUSED_ __attribute__((unused))
#define HD_NEEDS_F64
#define HD_CONSTANT HD_UNUSED_ static const
#define HD_FUNCTION HD_UNUSED_ static inline
#define HD_GLOBAL
#define HD_LOCAL
#define HD_OWN
#define HD_UNROLL

/* The type of hd_shape_ carries the count of threads into the body as a constant. */
#define HD_KERNEL(name, threads) HD_KERNEL_(name, threads)
#define HD_KERNEL_(name, threads)                                                            \
    static inline void hd_body_##name(const hd_call *, hd_status *, char(*)[threads], uint); \
    HD_UNUSED_ static hd_status name(const hd_call *hd_call_)                                \
    {                                                                                        \
        hd_status hd_status_ = HD_OK;                                                        \
        hd_body_##name(hd_call_, &hd_status_, NULL, threads);                                \
        return hd_status_;                                                                   \
    }                                                                                        \
    __attribute__((always_inline)) static inline void hd_body_##name(                        \
        HD_UNUSED_ const hd_call *hd_call_, HD_UNUSED_ hd_status *hd_status_,                \
        HD_UNUSED_ char(*hd_shape_)[threads], HD_GROUP_PARAMETER)
#define HD_GROUP_PARAMETER HD_UNUSED_ const uint hd_threads_
#define HD_GROUP_ARGUMENT hd_threads_

#define HD_EXACT_ARGS(type, name) HD_ARGS_UNLESS_(type, name, !=)
#define HD_LEADING_ARGS(type, name) HD_ARGS_UNLESS_(type, name, <)
#define HD_ARGS_UNLESS_(type, name, wrong)                                               \
    HD_UNUSED_ type name;                                                                \
    if (hd_call_->args_size wrong sizeof(type)) {                                        \
        *hd_status_ = hd_call_->fail("the kernel takes %zu bytes of arguments, not %zu", \
                                     sizeof(type), hd_call_->args_size);                 \
        return;                                                                          \
    }                                                                                    \
    memcpy(&name, hd_call_->args, sizeof(type))
#define HD_IN(type, name, index) HD_OPERAND_(const type, name, index)
#define HD_OUT(type, name, index) HD_OPERAND_(type, name, index)
#define HD_OPERAND_(type, name, index)                                                    \
    hd_portable_layout hd_layout_##name = {0, 0, 0, 0, 0, 0, 0};                          \
    if (!hd_operand_(hd_call_, index, sizeof(type), __alignof__(type), &hd_layout_##name, \
                     hd_status_))                                                         \
        return;                                                                           \
    HD_UNUSED_ type *const name = (type *)hd_call_->operands[index].data
#define HD_SCRATCH(type, name)                                      \
    HD_UNUSED_ const hd_portable_layout hd_layout_##name =          \
        hd_row_((uint32_t)(hd_call_->scratch_size / sizeof(type))); \
    HD_UNUSED_ type *const name = (type *)hd_call_->scratch
#define HD_SHARED(type, name) type name
#define HD_PRIVATE(type, name) type name[sizeof *hd_shape_]
#define HD_MINE(name) name[hd_thread_]

#define HD_WIDTH(name) hd_layout_##name.width
#define HD_ROWS(name) hd_layout_##name.rows
#define HD_PITCH(name) hd_layout_##name.pitch
#define HD_PLANES(name) hd_layout_##name.planes
#define HD_PLANE_PITCH(name) hd_layout_##name.plane_pitch
#define HD_BLOCK (hd_call_->block)
#define HD_BLOCKS (hd_call_->block_count)
#define HD_GROUP 0U
#define HD_GROUPS 1U
#define HD_THREAD_COUNT hd_threads_

#define HD_THREADS(name) \
    for (uint hd_thread_ = 0, name HD_UNUSED_ = 0; hd_thread_ < hd_threads_; name = ++hd_thread_)

#define HD_FAIL(...) HD_FAIL_WITH_(__VA_ARGS__, 0, 0, 0)
#define HD_FAIL_WITH_(words, first, second, ...)                                         \
    do {                                                                                 \
        *hd_status_ = hd_fail_with_(hd_call_, words, (double)(first), (double)(second)); \
        return;                                                                          \
    } while (0)

/* What the host adds to the source in hd_portable.source. A loop needs none of it. */
#define HD_BEGIN_
#define HD_WATCH_
#define HD_BARRIER_
#define HD_END_
#define HD_END_WATCHED_
#define HD_LEAVE_
#define HD_FAIL_(which, words, bits_1, first, bits_2, second, leave) HD_FAIL(words, first, second);

#ifdef __cplusplus
#define HD_MATH_(name, x, ...) \
    hd_pick_(x, __builtin_##name##f(__VA_ARGS__), __builtin_##name(__VA_ARGS__))
#define hd_pick_(x, narrow, wide) ((decltype((x) + 0.0F))(sizeof((x) + 0.0F) == 8 ? wide : narrow))
#else
#define HD_MATH_(name, x, ...)                                                                \
    __builtin_choose_expr(sizeof(__typeof__((x) + 0.0F)) == 8, __builtin_##name(__VA_ARGS__), \
                          __builtin_##name##f(__VA_ARGS__))
#endif
#define hd_sqrt(x) HD_MATH_(sqrt, x, x)
#define hd_rsqrt(x) (1 / hd_sqrt(x))
#define hd_exp(x) HD_MATH_(exp, x, x)
#define hd_exp2(x) HD_MATH_(exp2, x, x)
#define hd_log(x) HD_MATH_(log, x, x)
#define hd_log2(x) HD_MATH_(log2, x, x)
#define hd_sin(x) HD_MATH_(sin, x, x)
#define hd_cos(x) HD_MATH_(cos, x, x)
#define hd_tan(x) HD_MATH_(tan, x, x)
#define hd_tanh(x) HD_MATH_(tanh, x, x)
#define hd_erf(x) HD_MATH_(erf, x, x)
#define hd_fabs(x) HD_MATH_(fabs, x, x)
#define hd_floor(x) HD_MATH_(floor, x, x)
#define hd_ceil(x) HD_MATH_(ceil, x, x)
#define hd_trunc(x) HD_MATH_(trunc, x, x)
#define hd_round(x) HD_MATH_(round, x, x)
#define hd_rint(x) HD_MATH_(rint, x, x)
#define hd_pow(x, y) HD_MATH_(pow, x, x, y)
#define hd_atan2(x, y) HD_MATH_(atan2, x, x, y)
#define hd_fmod(x, y) HD_MATH_(fmod, x, x, y)
#define hd_fmin(x, y) HD_MATH_(fmin, x, x, y)
#define hd_fmax(x, y) HD_MATH_(fmax, x, x, y)
#define hd_copysign(x, y) HD_MATH_(copysign, x, x, y)
#define hd_fma(x, y, z) HD_MATH_(fma, x, x, y, z)
#define hd_isnan(x) (__builtin_isnan(x) != 0)
#define hd_isfinite(x) (__builtin_isfinite(x) != 0)
#define hd_min(x, y) ((y) < (x) ? (y) : (x))
#define hd_max(x, y) ((x) < (y) ? (y) : (x))
#define hd_atomic_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
#define HD_FLOAT_MAX 3.402823466e38F

static inline uint32_t hd_float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float hd_bits_to_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float hd_bf16_to_float(uint16_t stored)
{
    return hd_bits_to_float((uint32_t)stored << 16);
}

static inline uint16_t hd_float_to_bf16(float value)
{
    uint32_t bits = hd_float_to_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float hd_f16_to_float(uint16_t stored)
{
    /* Masks and not branches, so that a loop of these can be vectorised. */
    int32_t rest = stored & 0x7fff;
    uint32_t is_small = 0U - (rest < 0x400);
    uint32_t is_special = 0U - (rest >= 0x7c00);
    uint32_t normal = (((uint32_t)rest << 13) + (112U << 23)) | (is_special & 0x7f800000);
    uint32_t small = hd_float_to_bits((float)rest / 16777216.0F);
    uint32_t bits = (small & is_small) | (normal & ~is_small);
    return hd_bits_to_float(bits | (stored & 0x8000U) << 16);
}

static inline uint16_t hd_float_to_f16(float value)
{
    uint32_t bits = hd_float_to_bits(value);
    uint32_t rest = bits & 0x7fffffff;
    uint32_t stored = 0x7e00;
    if (rest < 113U << 23) /* Adding a half rounds it to a multiple of 2^-24. */
        stored = hd_float_to_bits(hd_bits_to_float(rest) + 0.5F) & 0x7ff;
    else if (rest < 143U << 23)
        stored = (rest - (112U << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
    else if (rest <= 0x7f800000)
        stored = 0x7c00;
    return (uint16_t)(stored | (bits >> 16 & 0x8000));
}

static inline hd_portable_layout hd_row_(uint32_t width)
{
    hd_portable_layout layout = {0, width, 1, width, 1, width, 0};
    return layout;
}

static inline bool hd_operand_(const hd_call *call, uint32_t index, uint32_t size,
                               uint32_t alignment, hd_portable_layout *layout, hd_status *status)
{
    hd_portable_element element = {size, alignment};
    const char *fault = "is missing";
    if (index < call->operand_count)
        fault = hd_portable_lay_out(&call->operands[index], (uintptr_t)call->operands[index].data,
                                    element, layout);
    if (fault)
        *status = call->fail("operand %u %s", index, fault);
    return !fault;
}

static inline hd_status hd_fail_with_(const hd_call *call, const char *words, double first,
                                      double second)
{
    char text[320];
    const double values[2] = {first, second};
    hd_portable_words_(text, sizeof text, words, values, NULL);
    return call->fail("%s", text);
}

/* Defines the string `name` from assembler directives, such as those of HD_TEXT_OF_. */
#define HD_EMBED_(name, directives)                                                \
    __asm__(HD_EMBED_START_(HD_QUOTE_(name)) directives ".byte 0\n.popsection\n"); \
    extern const char name[] __asm__(HD_QUOTE_(name)) __attribute__((visibility("hidden")))
#define HD_TEXT_OF_(file)                                                        \
    ".ascii \"#line 1 \\\"" file "\\\"\\n\"\n.incbin \"" HD_PORTABLE_FOLDER file \
    "\"\n.ascii \"\\n\"\n"
#ifndef HD_PORTABLE_FOLDER
#define HD_PORTABLE_FOLDER ""
#endif
#define HD_QUOTE_(name) #name
#ifdef __APPLE__
#define HD_EMBED_START_(name) \
    ".pushsection __TEXT,__const\n.globl " name "\n.private_extern " name "\n" name ":\n"
#else
#define HD_EMBED_START_(name) ".pushsection .rodata\n.globl " name "\n.hidden " name "\n" name ":\n"
#endif

/* NOLINTEND(bugprone-macro-parentheses) */

#endif

#ifdef HD_PORTABLE_FILE
#ifdef HD_PORTABLE_HEAD
#include HD_PORTABLE_HEAD
HD_EMBED_(HD_PORTABLE_TEXT, HD_TEXT_OF_(HD_PORTABLE_HEAD) HD_TEXT_OF_(HD_PORTABLE_FILE));
#else
HD_EMBED_(HD_PORTABLE_TEXT, HD_TEXT_OF_(HD_PORTABLE_FILE));
#endif
#include HD_PORTABLE_FILE
#undef HD_PORTABLE_HEAD
#undef HD_PORTABLE_FILE
#undef HD_PORTABLE_TEXT
#endif
