/* What goes before hd_portable.source, to make it OpenCL C 1.2, CUDA or Metal. Each is a string
 * that includes nothing but Metal's standard library. Build without fast math. A device may
 * first define HD_ENTER_, as statements that every thread starts with. */
#ifndef HEDDLE_PLUGIN_PORTABLE_PRELUDES_H
#define HEDDLE_PLUGIN_PORTABLE_PRELUDES_H

#include <heddle-plugin/portable.h>

/* clang-format off */

#define HD_PRELUDE_MATH_(name) "#define hd_" #name " HD_MATH_(" #name ")\n"

/* The source defines HD_LAYOUTS_, HD_ARGS_, HD_BUFFERS_ and the like for its kernel. A phase is a
 * loop that runs once, so that `continue` ends it for one thread. If one can fail, the group meets
 * once more to agree on leaving. */
#define HD_PRELUDE_COMMON_                                                                         \
    "typedef struct { uint64_t offset; uint width, rows, pitch, planes, plane_pitch, step; }\n"    \
    "    hd_layout;\n"                                                                             \
    "typedef struct { uint index, count; } hd_team;\n"                                             \
    "#define HD_KERNEL(name, threads) \\\n"                                                        \
    "    typedef struct __attribute__((aligned(8))) { \\\n"                                        \
    "        uint blocks, groups; HD_LAYOUTS_ HD_ARGS_ } hd_frame; \\\n"                           \
    "    enum { hd_threads_ = threads }; HD_ENTRY_(name, threads)\n"                               \
    "#ifndef HD_ENTER_\n#define HD_ENTER_\n#endif\n"                                               \
    "#define HD_BEGIN_ HD_ENTER_ const hd_team hd_team_ = {(uint)HD_THREAD_, hd_threads_};\n"      \
    "#define HD_GROUP_PARAMETER const hd_team hd_team_\n"                                          \
    "#define HD_GROUP_ARGUMENT hd_team_\n"                                                         \
    "#define HD_EXACT_ARGS(type, name) const type name = hd_frame_.args\n"                         \
    "#define HD_LEADING_ARGS HD_EXACT_ARGS\n"                                                      \
    "#define HD_AT_(type, buffer, layout, more) \\\n"                                              \
    "    (HD_GLOBAL type *)(buffer + (hd_frame_.layouts[layout].offset + more))\n"                 \
    "#define HD_OUT(type, name, index) enum { hd_index_##name = index }; \\\n"                     \
    "    HD_GLOBAL type *const name = HD_AT_(type, hd_buffer_##index, index, 0)\n"                 \
    "#define HD_IN(type, name, index) HD_OUT(const type, name, index)\n"                           \
    "#define HD_SCRATCH(type, name) enum { hd_index_##name = HD_SCRATCH_ }; \\\n"                  \
    "    HD_GLOBAL type *const name = HD_AT_(type, hd_buffer_scratch, HD_SCRATCH_, \\\n"           \
    "        (uint64_t)HD_BLOCK * hd_frame_.layouts[HD_SCRATCH_].step)\n"                          \
    "#define HD_PRIVATE(type, name) type name\n"                                                   \
    "#define HD_MINE(name) name\n"                                                                 \
    "#define HD_WIDTH(name) hd_frame_.layouts[hd_index_##name].width\n"                            \
    "#define HD_ROWS(name) hd_frame_.layouts[hd_index_##name].rows\n"                              \
    "#define HD_PITCH(name) hd_frame_.layouts[hd_index_##name].pitch\n"                            \
    "#define HD_PLANES(name) hd_frame_.layouts[hd_index_##name].planes\n"                          \
    "#define HD_PLANE_PITCH(name) hd_frame_.layouts[hd_index_##name].plane_pitch\n"                \
    "#define HD_BLOCK ((uint)HD_GRID_ / hd_frame_.groups)\n"                                       \
    "#define HD_BLOCKS hd_frame_.blocks\n"                                                         \
    "#define HD_GROUP ((uint)HD_GRID_ % hd_frame_.groups)\n"                                       \
    "#define HD_GROUPS hd_frame_.groups\n"                                                         \
    "#define HD_THREAD_COUNT hd_team_.count\n"                                                     \
    "#ifndef HD_START_\n#define HD_START_\n#endif\n"                                               \
    "#define HD_THREADS(name) { HD_MEET_ HD_START_ const uint name = hd_team_.index; do\n"         \
    "#define HD_END_ while (0); HD_BARRIER_ }\n"                                                   \
    "#define HD_WATCH_ HD_SHARED(uint, hd_stop_); bool hd_failed_ = false; \\\n"                   \
    "    if (hd_team_.index == 0) hd_stop_ = 0; HD_BARRIER_\n"                                     \
    "#define HD_LEAVE_ if (hd_failed_) break;\n"                                                   \
    "#define HD_END_WATCHED_ while (0); if (hd_failed_) HD_RAISE_(&hd_stop_); HD_BARRIER_ \\\n"    \
    "    hd_failed_ = hd_stop_ != 0; HD_BARRIER_ if (hd_failed_) return; }\n"                      \
    "#define HD_LEAVE_PHASE_ hd_failed_ = true; break\n"                                           \
    "#define HD_FAIL_(which, words, bits_1, first, bits_2, second, leave) { \\\n"                  \
    "    HD_GLOBAL uint *hd_record_ = HD_AT_(uint, hd_buffer_failure, HD_FAILURE_, 0); \\\n"       \
    "    if (hd_claim_(hd_record_, which)) { \\\n"                                                 \
    "        hd_record_[1] = bits_1(first); hd_record_[2] = bits_2(second); } \\\n"                \
    "    leave; }\n"                                                                               \
    "#define HD_WHOLE_(x) (uint)(int64_t)(x)\n"                                                    \
    "#define HD_REAL_(x) hd_float_to_bits((float)(x))\n"                                           \
    "#define HD_UNROLL _Pragma(\"unroll\")\n"                                                      \
    "#define HD_FLOAT_MAX 3.402823466e38f\n"                                                       \
    "#define hd_min(x, y) ((y) < (x) ? (y) : (x))\n"                                               \
    "#define hd_max(x, y) ((x) < (y) ? (y) : (x))\n"                                               \
    "#define hd_isnan(x) (isnan(x) != 0)\n"                                                        \
    "#define hd_isfinite(x) (isfinite(x) != 0)\n"                                                  \
    HD_PRELUDE_MATH_(sqrt) HD_PRELUDE_MATH_(rsqrt) HD_PRELUDE_MATH_(exp) HD_PRELUDE_MATH_(exp2)    \
    HD_PRELUDE_MATH_(log) HD_PRELUDE_MATH_(log2) HD_PRELUDE_MATH_(sin) HD_PRELUDE_MATH_(cos)       \
    HD_PRELUDE_MATH_(tan) HD_PRELUDE_MATH_(tanh) HD_PRELUDE_MATH_(fabs) HD_PRELUDE_MATH_(floor)    \
    HD_PRELUDE_MATH_(ceil) HD_PRELUDE_MATH_(trunc) HD_PRELUDE_MATH_(round) HD_PRELUDE_MATH_(rint)  \
    HD_PRELUDE_MATH_(pow) HD_PRELUDE_MATH_(atan2) HD_PRELUDE_MATH_(fmod) HD_PRELUDE_MATH_(fmin)    \
    HD_PRELUDE_MATH_(fmax) HD_PRELUDE_MATH_(copysign) HD_PRELUDE_MATH_(fma)                        \
    "HD_FUNCTION float hd_bf16_to_float(uint16_t x) { return hd_bits_to_float((uint)x << 16); }\n" \
    "HD_FUNCTION uint16_t hd_float_to_bf16(float x) {\n"                                           \
    "    uint bits = hd_float_to_bits(x);\n"                                                       \
    "    if ((bits & 0x7fffffffu) > 0x7f800000u) return (uint16_t)(bits >> 16 | 0x40u);\n"         \
    "    return (uint16_t)((bits + 0x7fffu + (bits >> 16 & 1u)) >> 16); }\n"

/* Subroutines are not static. PoCL 3.1 would fold a shared array's address into one that always
 * gets the same array, and later move the array without it.
 *
 * It may also take a branch that directly follows a barrier to go one way for all threads. A
 * phase starts with such a branch once its condition is hoisted, so HD_START_ comes between. */
#define HD_PRELUDE_OPENCL                                                                          \
    "#line 1 \"heddle prelude\"\n"                                                                 \
    "#ifdef cl_khr_fp64\n"                                                                         \
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"                                              \
    "#endif\n"                                                                                     \
    "#if defined(POCL_DEVICE_ADDRESS_BITS) && !defined(__SPIR__)\n"                                \
    "#define HD_START_ __asm__ __volatile__(\"\");\n"                                              \
    "#endif\n"                                                                                     \
    "#define int8_t char\n#define uint8_t uchar\n#define int16_t short\n#define uint16_t ushort\n" \
    "#define int32_t int\n#define uint32_t uint\n#define int64_t long\n#define uint64_t ulong\n"   \
    "#define HD_GLOBAL __global\n"                                                                 \
    "#define HD_LOCAL __local\n"                                                                   \
    "#define HD_OWN __private\n"                                                                   \
    "#define HD_CONSTANT __constant\n"                                                             \
    "#define HD_FUNCTION\n"                                                                        \
    "#define HD_SHARED(type, name) __local type name\n"                                            \
    "#define HD_BUFFER_(name, slot) , __global uint8_t *hd_buffer_##name\n"                        \
    "#define HD_ENTRY_(name, threads) \\\n"                                                        \
    "    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) \\\n"                       \
    "    void name(const hd_frame hd_frame_ HD_BUFFERS_)\n"                                        \
    "#define HD_THREAD_ get_local_id(0)\n"                                                         \
    "#define HD_GRID_ get_group_id(0)\n"                                                           \
    "#define HD_BARRIER_ barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"                   \
    "#define HD_RAISE_(flag) atomic_or(flag, 1u)\n"                                                \
    "#define HD_MATH_(name) name\n"                                                                \
    "#define hd_erf erf\n"                                                                         \
    "#define hd_claim_(word, which) (atomic_cmpxchg(word, 0u, (uint)which) == 0)\n"                \
    "#define hd_atomic_add(counter, amount) atomic_add(counter, (uint)(amount))\n"                 \
    "HD_FUNCTION uint hd_float_to_bits(float x) { return as_uint(x); }\n"                          \
    "HD_FUNCTION float hd_bits_to_float(uint x) { return as_float(x); }\n"                         \
    "HD_FUNCTION float hd_f16_to_float(ushort x) {\n"                                              \
    "    return vload_half(0, (const __private half *)&x); }\n"                                    \
    "HD_FUNCTION ushort hd_float_to_f16(float x) {\n"                                              \
    "    ushort y; vstore_half_rte(x, 0, (__private half *)&y); return y; }\n"                     \
    HD_PRELUDE_COMMON_

/* For NVRTC and for nvcc, whose own headers may have defined the integer types already. With no
 * least count of groups, the compiler would spill registers to fit more. */
#define HD_PRELUDE_CUDA                                                                            \
    "#line 1 \"heddle prelude\"\n"                                                                 \
    "typedef signed char hd_i8; typedef unsigned char hd_u8; typedef unsigned short hd_u16;\n"     \
    "typedef long long hd_i64; typedef unsigned long long hd_u64; typedef unsigned uint;\n"        \
    "#define int8_t hd_i8\n#define uint8_t hd_u8\n#define int16_t short\n"                         \
    "#define uint16_t hd_u16\n#define int32_t int\n#define uint32_t uint\n"                        \
    "#define int64_t hd_i64\n#define uint64_t hd_u64\n"                                            \
    "#define HD_GLOBAL\n"                                                                          \
    "#define HD_LOCAL\n"                                                                           \
    "#define HD_OWN\n"                                                                             \
    "#define HD_CONSTANT static __device__ const\n"                                                \
    "#define HD_FUNCTION static __device__ inline\n"                                               \
    "#define HD_SHARED(type, name) __shared__ type name\n"                                         \
    "#define HD_BUFFER_(name, slot) , uint8_t *hd_buffer_##name\n"                                 \
    "#define HD_ENTRY_(name, threads) extern \"C\" __global__ \\\n"                                \
    "    void __launch_bounds__(threads, 1) name(const hd_frame hd_frame_ HD_BUFFERS_)\n"          \
    "#define HD_THREAD_ threadIdx.x\n"                                                             \
    "#define HD_GRID_ blockIdx.x\n"                                                                \
    "#define HD_BARRIER_ __syncthreads();\n"                                                       \
    "#define HD_RAISE_(flag) atomicOr(flag, 1u)\n"                                                 \
    "#define HD_MATH_(name) name\n"                                                                \
    "#define hd_erf erf\n"                                                                         \
    "#define hd_claim_(word, which) (atomicCAS(word, 0u, (uint)which) == 0)\n"                     \
    "#define hd_atomic_add(counter, amount) atomicAdd(counter, (uint)(amount))\n"                  \
    "HD_FUNCTION uint hd_float_to_bits(float x) { return __float_as_uint(x); }\n"                  \
    "HD_FUNCTION float hd_bits_to_float(uint x) { return __uint_as_float(x); }\n"                  \
    "HD_FUNCTION float hd_f16_to_float(uint16_t x) {\n"                                            \
    "    float y; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"(x)); return y; }\n"              \
    "HD_FUNCTION uint16_t hd_float_to_f16(float x) {\n"                                            \
    "    uint16_t y; asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(y) : \"f\"(x)); return y; }\n"        \
    HD_PRELUDE_COMMON_

/* Metal 2.3 or later. Parameter n is buffer n. It has no erf, so that is formula 7.1.26 of
 * Abramowitz and Stegun. */
#define HD_PRELUDE_METAL                                                                           \
    "#include <metal_stdlib>\n"                                                                    \
    "#line 1 \"heddle prelude\"\n"                                                                 \
    "using namespace metal;\n"                                                                     \
    "#define HD_GLOBAL device\n"                                                                   \
    "#define HD_LOCAL threadgroup\n"                                                               \
    "#define HD_OWN thread\n"                                                                      \
    "#define HD_CONSTANT constant\n"                                                               \
    "#define HD_FUNCTION static inline\n"                                                          \
    "#define HD_SHARED(type, name) threadgroup type name\n"                                        \
    "#define HD_BUFFER_(name, slot) , device uint8_t *hd_buffer_##name [[buffer(slot)]]\n"         \
    "#define HD_ENTRY_(name, threads) [[max_total_threads_per_threadgroup(threads)]] \\\n"         \
    "    kernel void name(constant hd_frame &hd_frame_ [[buffer(0)]] HD_BUFFERS_, \\\n"            \
    "        uint HD_THREAD_ [[thread_position_in_threadgroup]], \\\n"                             \
    "        uint HD_GRID_ [[threadgroup_position_in_grid]])\n"                                    \
    "#define HD_BARRIER_ threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);\n"\
    "#define HD_RAISE_(flag) \\\n"                                                                 \
    "    atomic_store_explicit((threadgroup atomic_uint *)flag, 1u, memory_order_relaxed)\n"       \
    "#define HD_MATH_(name) metal::name\n"                                                         \
    "HD_FUNCTION bool hd_claim_(device uint *word, uint which) {\n"                                \
    "    uint seen = 0;\n"                                                                         \
    "    while (!atomic_compare_exchange_weak_explicit((device atomic_uint *)word, &seen, which,\n"\
    "                                          memory_order_relaxed, memory_order_relaxed))\n"     \
    "        if (seen) return false;\n"                                                            \
    "    return true; }\n"                                                                         \
    "HD_FUNCTION uint hd_atomic_add(device uint *counter, uint amount) {\n"                        \
    "    return atomic_fetch_add_explicit((device atomic_uint *)counter, amount,\n"                \
    "                                     memory_order_relaxed); }\n"                              \
    "HD_FUNCTION float hd_erf(float x) {\n"                                                        \
    "    float t = 1.0f / (1.0f + 0.3275911f * metal::fabs(x));\n"                                 \
    "    float p = t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f +\n"                 \
    "              t * (-1.453152027f + t * 1.061405429f))));\n"                                   \
    "    return metal::copysign(1.0f - p * metal::exp(-x * x), x); }\n"                            \
    "HD_FUNCTION uint hd_float_to_bits(float x) { return as_type<uint>(x); }\n"                    \
    "HD_FUNCTION float hd_bits_to_float(uint x) { return as_type<float>(x); }\n"                   \
    "HD_FUNCTION float hd_f16_to_float(uint16_t x) { return float(as_type<half>(x)); }\n"          \
    "HD_FUNCTION uint16_t hd_float_to_f16(float x) { return as_type<uint16_t>(half(x)); }\n"       \
    HD_PRELUDE_COMMON_

/* clang-format on */

#endif
