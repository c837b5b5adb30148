#include "samples.h"

/* A program includes both, so their names must not clash. */
#include <heddle/heddle.h>

#define HD_PORTABLE_FILE "dialect/samples.hdk"
#define HD_PORTABLE_TEXT samples_text
#include <heddle-plugin/portable-host.h>

#define HD_PORTABLE_FILE "dialect/wide.hdk"
#define HD_PORTABLE_TEXT wide_text
#include <heddle-plugin/portable-host.h>

const portable_kernel samples[SAMPLE_COUNT] = {
    [STANDARDISE] = {samples_text, "standardise", standardise, NULL},
    [PRODUCT] = {samples_text, "product", product, NULL},
    [GATHER] = {samples_text, "gather", gather, NULL},
    [NUMBER] = {samples_text, "number", number, NULL},
    [FUNCTIONS] = {samples_text, "functions", functions, NULL},
    [ROOTS] = {wide_text, NULL, roots, NULL},
};
