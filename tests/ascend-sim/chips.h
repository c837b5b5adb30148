/* What the tests expect of each chip. A test's state is one of these. */
#ifndef HEDDLE_TESTS_ASCEND_SIM_CHIPS_H
#define HEDDLE_TESTS_ASCEND_SIM_CHIPS_H

#include <stddef.h>

typedef struct chip_facts {
    const char *name;
    unsigned devices, clusters;
    size_t tail_padding;
} chip_facts;

#define ON_CHIP(test, name, ...)                           \
    {                                                      \
#test " on " name, test, NULL, NULL, &(chip_facts) \
        {                                                  \
            name, __VA_ARGS__                              \
        }                                                  \
    }
#define ON_A2(test) ON_CHIP(test, "a2", 1, 24, 32)
#define ON_EVERY_CHIP(test) \
    ON_A2(test), ON_CHIP(test, "a3", 2, 24, 32), ON_CHIP(test, "a5", 1, 36, 0)

#endif
