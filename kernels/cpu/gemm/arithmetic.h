/* A template, included once for each kind of word. It takes, and then undefines:
 *
 *   KIND     the suffix of a step in steps.h, and of the functions here
 *   WORD     what stands for a word, and WORDS, a vector of them
 *   SUM      the type in which alpha and beta apply, and MEMBER, that of hd_scalar
 *   SUMS     the vector that the step adds to
 *   FLIP     optional: what was added to each word of A, to be taken off the sums */

#define OF_KIND(name) ISA_JOIN(name, KIND)
#define WIDTH (sizeof(SUMS) / sizeof(SUM))

typedef SUM OF_KIND(results) __attribute__((vector_size(sizeof(SUMS))));

/* The words past `count` are zero. */
INLINE WORDS OF_KIND(load)(const char *from, size_t count)
{
    WORDS words = {0};
    memcpy(&words, from, count * sizeof(WORD));
    return words;
}

INLINE WORDS OF_KIND(splat)(const char *from)
{
    WORD word;
    memcpy(&word, from, sizeof word);
    return word - (WORDS){0};
}

typedef struct OF_KIND(tallies) {
    SUMS sums[TALL_ROWS][MOST_VECTORS], excess[MOST_VECTORS];
} OF_KIND(tallies);

/* Adds the products of one word of each row of A with one row of B. */
INLINE void OF_KIND(add_term)(size_t rows, size_t vectors, const char *a, size_t a_down,
                              const char *b, OF_KIND(tallies) * to)
{
    WORDS right[MOST_VECTORS];
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        right[v] = OF_KIND(load)(b + v * sizeof(WORDS), WIDTH);
#if defined(FLIP) && FLIP
        to->excess[v] = OF_KIND(step)((WORD)FLIP - (WORDS){0}, right[v], to->excess[v]);
#endif
    }
    UNROLLED
    for (size_t row = 0; row < rows; row++) {
        WORDS left = OF_KIND(splat)(a + row * a_down);
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            to->sums[row][v] = OF_KIND(step)(left, right[v], to->sums[row][v]);
    }
}

/* C = alpha A B + beta C, for up to TALL_ROWS by MOST_VECTORS. Without `wishes` it fetches C. */
INLINE void OF_KIND(tile)(size_t rows, size_t vectors, size_t depth, const char *a, const char *b,
                          char *c, tile_strides by, hd_scalar alpha, hd_scalar beta,
                          const wish_list *wishes)
{
    OF_KIND(tallies) all;
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        all.excess[v] = (SUMS){0};
        UNROLLED
        for (size_t row = 0; row < rows; row++) {
            all.sums[row][v] = (SUMS){0};
            if (!wishes)
                __builtin_prefetch(c + row * by.c_down + (v + 1) * sizeof(SUMS) - 1, 1);
        }
    }
    if (wishes) {
        /* Unrolled, these loops make GCC move sums to memory. */
        size_t i = 0;
#pragma GCC unroll 1
        for (; i < 2 * wishes->count; i++, a += by.a_along, b += by.b_down) {
            __builtin_prefetch(wishes->lines[i / 2], 0, 2);
            OF_KIND(add_term)(rows, vectors, a, by.a_down, b, &all);
        }
#pragma GCC unroll 1
        for (; i < depth; i++, a += by.a_along, b += by.b_down)
            OF_KIND(add_term)(rows, vectors, a, by.a_down, b, &all);
    } else {
#pragma GCC unroll 4
        for (size_t i = 0; i < depth; i++, a += by.a_along, b += by.b_down)
            OF_KIND(add_term)(rows, vectors, a, by.a_down, b, &all);
    }
    UNROLLED
    for (size_t row = 0; row < rows; row++, c += by.c_down) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++) {
            OF_KIND(results)
            result = (OF_KIND(results))all.sums[row][v] - (OF_KIND(results))all.excess[v];
            result *= (SUM)alpha.MEMBER;
            if (beta.MEMBER != 0)
                result += (SUM)beta.MEMBER *
                          (OF_KIND(results))OF_KIND(load)(c + v * sizeof result, WIDTH);
            memcpy(c + v * sizeof result, &result, sizeof result);
        }
    }
}

static inline void OF_KIND(tall)(size_t depth, const char *a, const char *b, char *c,
                                 size_t c_pitch, hd_scalar alpha, hd_scalar beta)
{
    tile_strides by = {A_PITCH, sizeof(WORD), TALL_VECTORS * sizeof(WORDS), c_pitch};
    OF_KIND(tile)(TALL_ROWS, TALL_VECTORS, depth, a, b, c, by, alpha, beta, NULL);
}

static inline void OF_KIND(wide)(size_t depth, const char *a, const char *b, char *c,
                                 size_t c_pitch, hd_scalar alpha, hd_scalar beta)
{
    tile_strides by = {A_PITCH, sizeof(WORD), WIDE_VECTORS * sizeof(WORDS), c_pitch};
    OF_KIND(tile)(WIDE_ROWS, WIDE_VECTORS, depth, a, b, c, by, alpha, beta, NULL);
}

INLINE SUMS OF_KIND(dot_step)(const char *x, const char *y, size_t at, size_t count, SUMS sum)
{
    at *= sizeof(WORD);
    return OF_KIND(step)(OF_KIND(load)(x + at, count), OF_KIND(load)(y + at, count), sum);
}

static inline void OF_KIND(dot)(void *sum, const char *x, const char *y, size_t count)
{
    SUMS sums[4] = {0};
    size_t at = 0;
    for (; at + 4 * WIDTH <= count; at += 4 * WIDTH) {
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            sums[i] = OF_KIND(dot_step)(x, y, at + i * WIDTH, WIDTH, sums[i]);
    }
    for (; at + WIDTH <= count; at += WIDTH)
        sums[0] = OF_KIND(dot_step)(x, y, at, WIDTH, sums[0]);
    if (at < count)
        sums[1] = OF_KIND(dot_step)(x, y, at, count - at, sums[1]);
    OF_KIND(results)
    lanes = (OF_KIND(results))sums[0] + (OF_KIND(results))sums[1] + (OF_KIND(results))sums[2] +
            (OF_KIND(results))sums[3];
    SUM total = 0;
    UNROLLED
    for (size_t i = 0; i < WIDTH; i++)
        total += lanes[i];
    *(SUM *)sum += total;
}

static inline void OF_KIND(add_multiple)(void *sums, const char *x, const char *y, size_t count)
{
    WORDS factor = OF_KIND(splat)(x);
    SUMS *to = sums;
    for (; count >= WIDTH; count -= WIDTH, y += sizeof(WORDS), to++)
        *to = OF_KIND(step)(factor, OF_KIND(load)(y, WIDTH), *to);
    if (count)
        *to = OF_KIND(step)(factor, OF_KIND(load)(y, count), *to);
}

#undef OF_KIND
#undef WIDTH
#undef KIND
#undef WORD
#undef WORDS
#undef SUM
#undef MEMBER
#undef SUMS
#undef FLIP
