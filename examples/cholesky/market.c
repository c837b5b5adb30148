#include "market.h"

#include "lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* How far rounding may have driven an entry from its mirror image, relative to its size. */
#define SYMMETRY_TOLERANCE 1e-12

typedef struct entry {
    uint32_t row, column; /* from zero */
    size_t line;          /* zero for one that the file leaves out */
    double value;
} entry;

typedef struct reader {
    lines input;
    matrix *result;
    bool coordinate;
    bool integer;
    bool symmetric;
    size_t promised; /* entries */
    size_t count;
    entry *entries; /* of a coordinate file: those of this rank */
    size_t kept, capacity;
} reader;

static bool is(const char *word, const char *expected)
{
    return strcasecmp(word, expected) == 0;
}

static outcome read_banner(reader *self)
{
    const lines *input = &self->input;
    outcome result = lines_first(&self->input);
    if (result != FINE)
        return result;
    if (input->word_count == 0)
        return bad_input(input->at, "the file is empty");
    char *const *words = input->words;
    if (input->word_count != 5 || !is(words[0] + strspn(words[0], "%"), "MatrixMarket"))
        return bad_input(input->at, "expected a Matrix Market banner, such as "
                                    "\"%%%%MatrixMarket matrix coordinate real symmetric\"");
    self->coordinate = is(words[2], "coordinate");
    self->integer = is(words[3], "integer");
    self->symmetric = is(words[4], "symmetric");
    if (!is(words[1], "matrix"))
        return bad_input(input->at, "the object is \"%.40s\", but must be matrix", words[1]);
    if (!self->coordinate && !is(words[2], "array"))
        return bad_input(input->at, "the format is \"%.40s\", but must be coordinate or array",
                         words[2]);
    if (!self->integer && !is(words[3], "real") && !is(words[3], "double"))
        return bad_input(input->at, "the field is \"%.40s\", but must be real or integer",
                         words[3]);
    if (!self->symmetric && !is(words[4], "general"))
        return bad_input(input->at, "the symmetry is \"%.40s\", but must be symmetric or general",
                         words[4]);
    return FINE;
}

static outcome read_size(reader *self)
{
    const lines *input = &self->input;
    outcome result = lines_next(&self->input);
    if (result != FINE)
        return result;
    if (input->word_count == 0)
        return bad_input(input->at, "the file is truncated: it ends before its size line");
    if (input->word_count != (self->coordinate ? 3 : 2))
        return bad_input(input->at, "expected the size line, \"ROWS COLUMNS%s\"",
                         self->coordinate ? " ENTRIES" : "");
    size_t sizes[3] = {0};
    for (size_t i = 0; i < input->word_count; i++)
        if (!parse_count(input->words[i], &sizes[i]))
            return bad_input(input->at, "\"%.40s\" is not a possible size", input->words[i]);
    size_t order = sizes[0];
    if (sizes[1] != order)
        return bad_input(input->at, "the matrix is not square: it is %zu by %zu", order, sizes[1]);
    if (order == 0)
        return bad_input(input->at, "the matrix has no rows");
    result = matrix_create(self->result, order, input->at);
    if (result == FINE && sizes[2] > order * order)
        return bad_input(input->at, "a matrix of order %zu has at most %zu entries, not %zu", order,
                         order * order, sizes[2]);
    size_t all = self->symmetric ? order * (order + 1) / 2 : order * order;
    self->promised = self->coordinate ? sizes[2] : all;
    return result;
}

static outcome parse_index(const reader *self, const char *what, const char *word, uint32_t *index)
{
    size_t value = 0;
    if (!parse_count(word, &value) || value < 1 || value > self->result->order)
        return bad_input(self->input.at, "%s index \"%.40s\" is not in the range 1 to %zu", what,
                         word, self->result->order);
    *index = (uint32_t)(value - 1);
    return FINE;
}

/* In an array, the caller has set the row and column. */
static outcome read_entry(reader *self, entry *next)
{
    const lines *input = &self->input;
    outcome result = lines_next(&self->input);
    if (result != FINE)
        return result;
    size_t words = self->coordinate ? 3 : 1;
    if (input->unfinished && (input->word_count < words || self->count + 1 < self->promised))
        return bad_input(input->at, "the file is truncated: it ends after %zu of %zu entries",
                         self->count + (input->word_count >= words), self->promised);
    if (input->word_count != words)
        return bad_input(input->at, "expected %s, but the line has %zu field%s",
                         self->coordinate ? "\"ROW COLUMN VALUE\"" : "one value", input->word_count,
                         input->word_count == 1 ? "" : "s");
    if (self->coordinate && (parse_index(self, "row", input->words[0], &next->row) != FINE ||
                             parse_index(self, "column", input->words[1], &next->column) != FINE))
        return BAD_INPUT;
    const char *value = input->words[words - 1];
    result = parse_real(value, input->at, &next->value);
    if (result == FINE && self->integer && next->value != trunc(next->value))
        return bad_input(input->at, "\"%.40s\" is not an integer, as the banner promises", value);
    next->line = input->at.line;
    return result;
}

static outcome expect_end(reader *self)
{
    outcome result = lines_next(&self->input);
    if (result == FINE && self->input.word_count > 0)
        return bad_input(self->input.at,
                         "there are more entries than the %zu that the header implies",
                         self->promised);
    return result;
}

static place place_of(const reader *self, const entry *given)
{
    return (place){self->input.at.name, given->line};
}

static outcome check_mirror(const reader *self, const entry *given, double mirror)
{
    if (fabs(given->value - mirror) <= SYMMETRY_TOLERANCE * fabs(mirror))
        return FINE;
    return bad_input(place_of(self, given),
                     "the matrix is not symmetric: entry (%u, %u) is %.15g, but (%u, %u) is %.15g",
                     given->row + 1, given->column + 1, given->value, given->column + 1,
                     given->row + 1, mirror);
}

static size_t lower_row(const entry *given)
{
    return given->row > given->column ? given->row : given->column;
}

static size_t lower_column(const entry *given)
{
    return given->row > given->column ? given->column : given->row;
}

/* Where an entry, or else its mirror image, lies in the lower triangle; NULL if another rank has
 * it, and checks it. */
static double *slot_of(const reader *self, const entry *given)
{
    return matrix_at(self->result, lower_row(given), lower_column(given));
}

static outcome read_array(reader *self)
{
    entry next = {0};
    for (; self->count < self->promised; self->count++) {
        outcome result = read_entry(self, &next);
        double *slot = slot_of(self, &next);
        if (slot && result == FINE && next.row < next.column)
            result = check_mirror(self, &next, *slot);
        else if (slot)
            *slot = next.value;
        if (result != FINE)
            return result;
        if (++next.row == self->result->order) {
            next.column++;
            next.row = self->symmetric ? next.column : 0;
        }
    }
    return expect_end(self);
}

/* The list grows with the file, whatever the size line claims. */
static outcome collect_entries(reader *self)
{
    for (; self->count < self->promised; self->count++) {
        if (self->kept == self->capacity) {
            self->capacity = 2 * self->capacity + 1024;
            entry *grown = realloc(self->entries, self->capacity * sizeof(entry));
            if (!grown)
                return bad_input(self->input.at, "the list of entries is too large for memory");
            self->entries = grown;
        }
        outcome result = read_entry(self, &self->entries[self->kept]);
        if (result != FINE)
            return result;
        self->kept += slot_of(self, &self->entries[self->kept]) != NULL;
    }
    return expect_end(self);
}

static int compare(size_t left, size_t right)
{
    return (left > right) - (left < right);
}

static int by_slot_then_line(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    int order = compare(lower_column(a), lower_column(b));
    order = order ? order : compare(lower_row(a), lower_row(b));
    return order ? order : compare(a->line, b->line);
}

/* Stores the entries that share the slot of entry `*index`, and steps past them. */
static outcome store_slot(const reader *self, size_t *index)
{
    entry lower = {0};
    entry upper = {0};
    double *slot = slot_of(self, &self->entries[*index]);
    for (; *index < self->kept && slot_of(self, &self->entries[*index]) == slot; ++*index) {
        const entry *given = &self->entries[*index];
        entry *side = self->symmetric || given->row >= given->column ? &lower : &upper;
        if (side->line)
            return bad_input(place_of(self, given), "entry (%u, %u) duplicates line %zu%s",
                             given->row + 1, given->column + 1, side->line,
                             side->row == given->row
                                 ? ""
                                 : "; a file that lists both triangles must say \"general\"");
        *side = *given;
    }
    *slot = lower.value;
    if (upper.line)
        return check_mirror(self, &upper, lower.value);
    return self->symmetric || lower.row == lower.column ? FINE : check_mirror(self, &lower, 0);
}

static outcome read_coordinates(reader *self)
{
    outcome result = collect_entries(self);
    if (result == FINE && self->kept > 0)
        qsort(self->entries, self->kept, sizeof(entry), by_slot_then_line);
    for (size_t index = 0; result == FINE && index < self->kept;)
        result = store_slot(self, &index);
    return result;
}

outcome market_read(FILE *file, const char *name, matrix *result)
{
    reader self = {.input = {.file = file, .at = {.name = name}}, .result = result};
    outcome status = read_banner(&self);
    if (status == FINE)
        status = read_size(&self);
    if (status == FINE)
        status = self.coordinate ? read_coordinates(&self) : read_array(&self);
    free(self.entries);
    return status;
}
