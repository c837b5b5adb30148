/* Small things that the per-task path needs and glib does not do fast enough. */
#ifndef HEDDLE_RUNTIME_SUPPORT_H
#define HEDDLE_RUNTIME_SUPPORT_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))

#define CACHE_LINE 64
/* Processors fetch lines in pairs, so data of different threads is kept this far apart. */
#define APART 128
#define OWN_LINES _Alignas(APART)

#define load_relaxed(place) atomic_load_explicit(place, memory_order_relaxed)
#define load_acquire(place) atomic_load_explicit(place, memory_order_acquire)
#define store_relaxed(place, value) atomic_store_explicit(place, value, memory_order_relaxed)
#define store_release(place, value) atomic_store_explicit(place, value, memory_order_release)

/* For a counter that only one thread at a time writes. */
static inline uint64_t count_up(_Atomic uint64_t *counter)
{
    uint64_t value = load_relaxed(counter) + 1;
    store_release(counter, value);
    return value;
}

static inline size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

/* For a number that travels where a pointer normally does. */
static inline void *as_pointer(uintptr_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* The place need not exist. Unless told of the processor, x86 compilers prefetch only to read. */
static inline void prefetch_to_write(const void *base, size_t ahead)
{
#if defined(__x86_64__)
    __asm__("prefetchw (%0,%1)" : : "r"(base), "r"(ahead));
#else
    __builtin_prefetch((const void *)((uintptr_t)base + ahead), 1);
#endif
}

/* One round of waiting for a thread that may have lost its processor to this one. */
static inline void back_off(unsigned *rounds)
{
    if (++*rounds < 64)
        cpu_relax();
    else
        sched_yield();
}

typedef atomic_bool spinlock;

static inline void spin_lock(spinlock *lock)
{
    unsigned rounds = 0;
    while (unlikely(atomic_exchange(lock, true))) {
        while (load_relaxed(lock))
            back_off(&rounds);
    }
}

static inline void spin_unlock(spinlock *lock)
{
    store_release(lock, false);
}

static inline uint64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* `step` is a power of two. */
static inline uint64_t round_up_saturating(uint64_t value, uint64_t step)
{
    return add_saturating(value, step - 1) & ~(step - 1);
}

/* Uninitialised, or NULL. Release it with free. */
static inline void *allocate_aligned(size_t alignment, size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static inline void *allocate_apart(size_t size)
{
    void *memory = allocate_aligned(APART, round_up(size, APART));
    return memory ? memset(memory, 0, size) : NULL;
}

/* A growing array whose growth can fail. All zero is empty. */
#define ARRAY(type)               \
    struct {                      \
        type *items;              \
        uint32_t count, capacity; \
    }

/* `items` is the address of the array's pointer. */
bool array_grow(void *items, uint32_t *capacity, size_t needed, size_t item_size);

/* Makes room for `more` items, which it evaluates twice; false if memory is short. */
#define array_reserve(array, more)                                                    \
    (likely((size_t)(array)->count + (more) <= (array)->capacity) ||                  \
     array_grow(&(array)->items, &(array)->capacity, (size_t)(array)->count + (more), \
                sizeof(__typeof__(*(array)->items))))

#define array_push(array, ...) \
    (array_reserve(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#endif
