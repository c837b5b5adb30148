#include "table.h"

#include "common/text.h"

#include <inttypes.h>

table table_create(bool json)
{
    return (table){.json = json,
                   .headings = g_ptr_array_new_with_free_func(g_free),
                   .cells = g_ptr_array_new_with_free_func(g_free)};
}

/* Takes `cell`. */
static void add_cell(table *self, const char *heading, const char *suffix, char *cell)
{
    char *full = g_strconcat(heading, suffix, NULL);
    if (g_ptr_array_find_with_equal_func(self->headings, full, g_str_equal, NULL))
        g_free(full);
    else
        g_ptr_array_add(self->headings, full);
    g_ptr_array_add(self->cells, cell);
}

void table_add_name(table *self, const char *heading, const char *name)
{
    char *escaped = text_escape(name);
    const char *quote = self->json ? "\"" : "";
    add_cell(self, heading, "", g_strconcat(quote, escaped, quote, NULL));
    g_free(escaped);
}

void table_add_count(table *self, const char *heading, uint64_t count)
{
    add_cell(self, heading, "", g_strdup_printf("%" PRIu64, count));
}

void table_add_time(table *self, const char *heading, uint64_t nanoseconds)
{
    if (self->json)
        add_cell(self, heading, "_ns", g_strdup_printf("%" PRIu64, nanoseconds));
    else
        add_cell(self, heading, "", text_of_time(nanoseconds));
}

void table_add_bytes(table *self, const char *heading, uint64_t bytes)
{
    if (self->json)
        table_add_count(self, heading, bytes);
    else
        add_cell(self, heading, "", text_of_bytes(bytes));
}

void table_add_share(table *self, const char *heading, double share)
{
    /* A device with a hundred engines can be at work and still far below one per cent. */
    const char *percent = share > 0 && share < 0.01 ? "%.2f" : "%.1f";
    add_cell(self, heading, "",
             self->json ? text_of_real("%.4f", share, "")
                        : text_of_real(percent, 100 * share, "%"));
}

static void append_json(const table *self, GString *text)
{
    guint columns = self->headings->len;
    g_string_append_c(text, '[');
    for (guint i = 0; i < self->cells->len; i++) {
        const char *before = i == 0 ? "\n  {" : i % columns == 0 ? "},\n  {" : ", ";
        g_string_append_printf(text, "%s\"%s\": %s", before,
                               (const char *)self->headings->pdata[i % columns],
                               (const char *)self->cells->pdata[i]);
    }
    g_string_append(text, self->cells->len ? "}]" : "]");
}

static int width_of(const char *cell)
{
    int width = 0;
    for (; *cell; cell = g_utf8_next_char(cell)) {
        gunichar character = g_utf8_get_char(cell);
        width += g_unichar_iswide(character) ? 2 : !g_unichar_iszerowidth(character);
    }
    return width;
}

/* The first column is aligned left, the others right. */
static void append_rows(GString *text, const GPtrArray *cells, const int *widths, guint columns)
{
    for (guint i = 0; i < cells->len; i++) {
        guint column = i % columns;
        const char *cell = cells->pdata[i];
        int padding = widths[column] - width_of(cell);
        if (column == 0)
            g_string_append_printf(text, "%s%*s", cell, padding, "");
        else
            g_string_append_printf(text, "  %*s%s", padding, "", cell);
        if (column == columns - 1)
            g_string_append_c(text, '\n');
    }
}

static void append_text(const table *self, GString *text)
{
    guint columns = self->headings->len;
    if (columns == 0)
        return;
    int *widths = g_new(int, columns);
    for (guint column = 0; column < columns; column++) {
        widths[column] = width_of(self->headings->pdata[column]);
        for (guint i = column; i < self->cells->len; i += columns)
            widths[column] = MAX(widths[column], width_of(self->cells->pdata[i]));
    }
    g_string_append_c(text, '\n');
    append_rows(text, self->headings, widths, columns);
    append_rows(text, self->cells, widths, columns);
    g_free(widths);
}

void table_finish(table *self, GString *text)
{
    if (self->json)
        append_json(self, text);
    else
        append_text(self, text);
    g_ptr_array_unref(self->headings);
    g_ptr_array_unref(self->cells);
}
