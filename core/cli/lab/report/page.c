/* All that comes from a record goes into the page as base64, so no name can become markup. */
#include "page.h"

#include "pack.h"

#include <heddle/heddle.h>

extern const unsigned char template_page[], template_style[], template_script[];

#define RUNS_MARK "<!-- runs -->\n"
/* Browsers limit the length of a string. */
#define PIECE_BYTES ((size_t)3 << 20)

/* The content security policy admits the one style sheet and the one script by their hashes. */
static void insert_source(GString *page, const char *mark, const char *hash_mark,
                          const unsigned char *source)
{
    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, source, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    g_string_replace(page, hash_mark, hash, 1);
    g_string_replace(page, mark, (const char *)source, 1);
}

static GString *page_without_runs(void)
{
    GString *page = g_string_new((const char *)template_page);
    g_string_replace(page, "@VERSION@", hd_version(), 1);
    insert_source(page, "/* style */", "@STYLE_HASH@", template_style);
    insert_source(page, "/* script */", "@SCRIPT_HASH@", template_script);
    return page;
}

GString *page_begin(void)
{
    GString *page = page_without_runs();
    return g_string_truncate(page, (size_t)(strstr(page->str, RUNS_MARK) - page->str));
}

static void add_bytes(GString *page, const char *class, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += PIECE_BYTES) {
        g_autofree char *text =
            g_base64_encode((const guchar *)bytes + done, MIN(size - done, PIECE_BYTES));
        g_string_append_printf(page, "<script type=\"text/plain\" class=\"%s\">", class);
        g_string_append(page, text);
        g_string_append(page, "</script>\n");
    }
}

void page_add_run(GString *page, const analysis *run, const json_t *figures)
{
    g_autofree char *text = json_dumps(figures, JSON_COMPACT);
    g_autoptr(GString) packed = pack_run(run);
    g_string_append(page, "<div class=\"record\" hidden>\n");
    add_bytes(page, "figures", text, strlen(text));
    add_bytes(page, "packed", packed->str, packed->len);
    g_string_append(page, "</div>\n");
}

void page_end(GString *page)
{
    g_autoptr(GString) whole = page_without_runs();
    g_string_append(page, strstr(whole->str, RUNS_MARK) + strlen(RUNS_MARK));
}
