#include "labels.h"

#include "common/hazard.h"
#include "common/text.h"

#include <inttypes.h>

enum {
    /* These keep the picture readable, and strings within the 16 KiB that dot accepts. */
    NAME_CHARACTERS = 64,
    MAX_REASONS = 4,

    NO_HAZARD = -1
};

/* Aligned left, and clear of the edge itself. */
#define EDGE_LINE "  %s\\l"
/* Long lines would spread the whole picture. */
#define CONTINUED "\\l    "
#define AFTER_BIT (UINT32_C(1) << HD_HAZARD_AFTER)

/* Graphviz gives a meaning to backslashes and to entities, as well as to quotes. */
static void label_name(GString *text, const char *name)
{
    char *valid = g_utf8_make_valid(name, -1);
    const char *at = valid;
    for (int count = 0; *at && count < NAME_CHARACTERS; count++, at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '"' || character == '\\')
            g_string_append_printf(text, "\\%c", *at);
        else if (character == '&')
            g_string_append(text, "&amp;");
        else if (g_unichar_iscntrl(character))
            g_string_append_printf(text, "\\\\u%04x", character);
        else
            g_string_append_unichar(text, character);
    }
    g_string_append(text, *at ? "..." : "");
    g_free(valid);
}

void label_time(GString *text, uint64_t nanoseconds)
{
    char *time = text_of_time(nanoseconds);
    g_string_append(text, time);
    g_free(time);
}

void label_task(GString *text, const hd_profile_host *profile, const task *self)
{
    label_name(text, self->has_kernel ? profile->kernel_name(profile, self->kernel) : "task");
    g_string_append_printf(text, " #%" PRIu64, self->id);
    if (self->ran)
        label_time(g_string_append(text, "\\n"), task_run_time(self));
    if (self->first_child) {
        label_time(g_string_append(text, "\\n"), self->length);
        g_string_append(text, " with children");
    }
    if (self->has_fault)
        g_string_append_printf(text, "\\n%s", outcome_name(self->fault));
    if (self->has_fault && self->cause && self->cause != self->id)
        g_string_append_printf(text, " because of #%" PRIu64, self->cause);
    if (self->children_left_out)
        g_string_append_printf(text, "\\nchildren left out: %" PRIu64, self->children_left_out);
}

static bool writes(uint32_t mode)
{
    return mode >= HD_WRITE && mode <= HD_REDUCE;
}

static bool reads(uint32_t mode)
{
    return mode == HD_READ || (writes(mode) && mode != HD_WRITE);
}

/* Of several, the one that makes data flow. */
static int hazard_between(uint32_t earlier, uint32_t later)
{
    if (writes(earlier) && reads(later))
        return HD_HAZARD_READ_AFTER_WRITE;
    if (writes(earlier) && writes(later))
        return HD_HAZARD_WRITE_AFTER_WRITE;
    return reads(earlier) && writes(later) ? HD_HAZARD_WRITE_AFTER_READ : NO_HAZARD;
}

static bool may_trade_places(const use *earlier, const use *later)
{
    return earlier->mode == later->mode && (later->mode == HD_COMMUTE || later->mode == HD_REDUCE);
}

static void label_buffer(GString *text, const hd_profile_host *profile, uint64_t buffer)
{
    const char *name = HD_HAS(hd_profile_host, profile, buffer_name)
                           ? profile->buffer_name(profile, buffer)
                           : NULL;
    if (name)
        label_name(text, name);
    else
        g_string_append_printf(text, "buffer %" PRIu64, buffer);
}

static void add_reason(GPtrArray *reasons, const hd_profile_host *profile, const use *earlier,
                       const use *later)
{
    int hazard = hazard_between(earlier->mode, later->mode);
    if (earlier->buffer != later->buffer || hazard == NO_HAZARD)
        return;
    overlap shared = overlap_of(&earlier->shape, &later->shape);
    if (!shared.bytes)
        return;
    GString *line = g_string_new(hazard_name((uint32_t)hazard));
    label_buffer(g_string_append_c(line, ' '), profile, later->buffer);
    char *where = overlap_describe(&shared, CONTINUED);
    g_string_append_printf(line, ":%s", where);
    g_free(where);
    if (!g_ptr_array_find_with_equal_func(reasons, line->str, g_str_equal, NULL))
        g_ptr_array_add(reasons, g_strdup(line->str));
    g_string_free(line, TRUE);
}

/* Stops at one more than is shown. */
static void find_reasons(GPtrArray *reasons, const hd_profile_host *profile, const task *from,
                         const task *to, bool trading)
{
    for (guint i = 0; i < to->uses->len; i++) {
        const use *later = &g_array_index(to->uses, use, i);
        for (guint j = 0; j < from->uses->len && reasons->len <= MAX_REASONS; j++) {
            const use *earlier = &g_array_index(from->uses, use, j);
            if (may_trade_places(earlier, later) == trading)
                add_reason(reasons, profile, earlier, later);
        }
    }
}

void label_edge(GString *text, const hd_profile_host *profile, const task *from, const task *to,
                uint32_t hazards)
{
    uint32_t inferred = hazards & ~AFTER_BIT;
    GPtrArray *reasons = g_ptr_array_new_with_free_func(g_free);
    find_reasons(reasons, profile, from, to, false);
    /* Tasks that commute or reduce are ordered only in a replay or a deterministic run. */
    if (inferred && !reasons->len)
        find_reasons(reasons, profile, from, to, true);
    if (inferred && !reasons->len)
        g_ptr_array_add(reasons, g_strdup("no shared bytes"));

    if (hazards & AFTER_BIT)
        g_string_append_printf(text, EDGE_LINE, hazard_name(HD_HAZARD_AFTER));
    for (guint i = 0; i < reasons->len; i++)
        g_string_append_printf(text, EDGE_LINE,
                               i < MAX_REASONS ? (const char *)reasons->pdata[i] : "and more");
    g_ptr_array_unref(reasons);
}
