/* A Matrix Market file, read by one process and then by each of two ranks. */
#include "cholesky/market.h"

#include "target.h"

#include <math.h>

#define LARGEST_SHARED_ORDER 40

static bool read_as(const team *ranks, char *bytes, size_t size, matrix *result)
{
    *result = (matrix){.team = ranks, .tile = 3};
    FILE *file = fmemopen(bytes, size, "r");
    outcome status = market_read(file, "matrix", result);
    (void)fclose(file);
    promise(status == FINE || status == BAD_INPUT, "a refusal gives status 2");
    return status == FINE;
}

static void compare(const matrix *whole, const matrix parts[2])
{
    for (size_t row = 0; row < whole->order; row++)
        for (size_t column = 0; column <= row; column++) {
            const double *first = matrix_at(&parts[0], row, column);
            const double *second = matrix_at(&parts[1], row, column);
            double value = *matrix_at(whole, row, column);
            promise(isfinite(value), "every entry is finite");
            promise(!first != !second && *(first ? first : second) == value,
                    "one rank has each entry, with the value that one process reads");
        }
}

void fuzz_market(char *bytes, size_t size)
{
    static const team alone = {.size = 1, .grid_rows = 1};
    static const team pair[] = {{.rank = 0, .size = 2, .grid_rows = 1},
                                {.rank = 1, .size = 2, .grid_rows = 1}};
    matrix whole, parts[2];
    bool is_read = read_as(&alone, bytes, size, &whole);
    promise(is_read || names_a_line(messages(), "matrix", bytes, size) ||
                strstr(messages(), "matrix: the file is empty"),
            "a refusal names the line");
    if (whole.order && whole.order <= LARGEST_SHARED_ORDER) {
        bool first = read_as(&pair[0], bytes, size, &parts[0]);
        bool second = read_as(&pair[1], bytes, size, &parts[1]);
        promise((first && second) == is_read, "ranks refuse just what one process does");
        if (is_read)
            compare(&whole, parts);
        matrix_free(&parts[0]);
        matrix_free(&parts[1]);
    }
    matrix_free(&whole);
}
