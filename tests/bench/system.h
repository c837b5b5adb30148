/* What the benchmark programs ask of the operating system. Any failure ends the program. */
#ifndef HEDDLE_BENCH_SYSTEM_H
#define HEDDLE_BENCH_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* Zeroed, and aligned to a page. */
void *allocate(size_t size);

uint64_t parse_count(const char *text, const char *what);

/* Sorts the values, of which there is an odd number. */
double median(double *values, size_t count);

double wall_seconds(void);
double process_cpu_seconds(void);
size_t peak_resident_bytes(void);

/* Pins the calling thread to the next processor in turn, of those that the first caller could use.
 * Does nothing where threads cannot be pinned. */
void pin_thread(void);

#ifdef __cplusplus
}
#endif
#endif
