#include "spelling.h"

#include <stdbool.h>

#define LONGEST_WORD 64

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_WORD);
    size_t columns = strnlen(b, LONGEST_WORD);
    guint8 cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            size_t best = MAX(i, j);
            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1U;
                best = MIN(best, cost[i - 1][j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0U : 1U));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (guint8)best;
        }
    return cost[rows][columns];
}

static const char *nearest(const char *word, const GPtrArray *choices)
{
    const char *best = NULL;
    size_t best_distance = G_MAXSIZE;
    for (guint i = 0; i < choices->len; i++) {
        const char *choice = choices->pdata[i];
        size_t distance = edit_distance(word, choice);
        if (distance < best_distance && 2 * distance <= MAX(strlen(word), strlen(choice))) {
            best = choice;
            best_distance = distance;
        }
    }
    return best;
}

char *spelling_advice(const char *word, const GPtrArray *choices)
{
    if (choices->len == 0)
        return g_strdup("there are none");
    g_autoptr(GString) list = g_string_new("choices: ");
    for (guint i = 0; i < choices->len; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)choices->pdata[i]);
    const char *guess = nearest(word, choices);
    return guess ? g_strdup_printf("did you mean \"%s\"? (%s)", guess, list->str)
                 : g_strdup(list->str);
}
