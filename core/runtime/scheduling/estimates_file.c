#include "estimates_file.h"

#include "config/places.h"
#include "error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING "heddle estimates "
#define FORMAT_VERSION 1
#define DIGEST_LENGTH 64
#define LONGEST_NAME 200
/* Those learnt longest ago make way. */
#define MOST_ENTRIES 20000
#define LARGEST_FILE (64 << 20)

typedef enum verdict {
    SOUND,
    DAMAGED,
    UNREADABLE,
    FROM_A_LATER_RELEASE
} verdict;

static char *escape(const char *name)
{
    g_autofree char *cut = g_strndup(name, MIN(strlen(name), LONGEST_NAME));
    return g_strescape(cut, NULL);
}

char *estimate_key(const char *device_model, const char *kind, const char *name, uint64_t size)
{
    g_autofree char *safe_model = escape(device_model);
    g_autofree char *safe_name = escape(name);
    return g_strdup_printf("%s\t%s\t%s\t%" PRIu64, safe_model, kind, safe_name, size);
}

uint32_t estimates_today(void)
{
    return (uint32_t)(g_get_real_time() / G_TIME_SPAN_DAY);
}

char *estimates_path(void)
{
    const char *base = trusted_getenv("XDG_CACHE_HOME");
    const char *home = trusted_getenv("HOME");
    if (base && g_path_is_absolute(base))
        return g_build_filename(base, "heddle", "estimates", NULL);
    return home && g_path_is_absolute(home)
               ? g_build_filename(home, ".cache", "heddle", "estimates", NULL)
               : NULL;
}

/* Cuts the last field off the line. */
static bool take_number(char *line, uint64_t most, guint64 *value)
{
    char *tab = strrchr(line, '\t');
    if (!tab)
        return false;
    *tab = '\0';
    return g_ascii_string_to_unsigned(tab + 1, 10, 0, most, value, NULL);
}

static bool add_line(GHashTable *table, char *line)
{
    guint64 day, samples, time;
    if (!take_number(line, UINT32_MAX, &day) || !take_number(line, UINT32_MAX, &samples) ||
        !take_number(line, LONGEST_ESTIMATE, &time))
        return false;
    estimate *added = g_new(estimate, 1);
    *added = (estimate){.time = time, .samples = (uint32_t)samples, .day = (uint32_t)day};
    g_hash_table_insert(table, g_strdup(line), added);
    return true;
}

static verdict parse(char *text, size_t size, GHashTable *table)
{
    if (size <= DIGEST_LENGTH || strlen(text) != size || !g_str_has_prefix(text, HEADING))
        return DAMAGED;
    size_t covered = size - DIGEST_LENGTH - 1;
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)covered);
    if (memcmp(digest, text + covered, DIGEST_LENGTH) != 0)
        return DAMAGED;
    text[covered] = '\0';
    char *line;
    guint64 version = g_ascii_strtoull(text + strlen(HEADING), &line, 10);
    if (version != FORMAT_VERSION || *line++ != '\n')
        return version > FORMAT_VERSION ? FROM_A_LATER_RELEASE : DAMAGED;
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (!add_line(table, line))
            return DAMAGED;
    }
    return SOUND;
}

/* The table is empty unless the file is sound. */
static verdict read_file(const char *path, GHashTable **table)
{
    *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct stat about;
    if (!path || stat(path, &about) != 0)
        return SOUND;
    if (about.st_size > LARGEST_FILE)
        return DAMAGED;
    g_autofree char *text = NULL;
    gsize size;
    if (!S_ISREG(about.st_mode) || !g_file_get_contents(path, &text, &size, NULL))
        return UNREADABLE;
    verdict result = parse(text, size, *table);
    if (result != SOUND)
        g_hash_table_remove_all(*table);
    return result;
}

GHashTable *estimates_load(const char *path)
{
    static const char *const troubles[] = {
        [DAMAGED] = "are damaged, and will be rebuilt",
        [UNREADABLE] = "cannot be read, so this run learns its own",
        [FROM_A_LATER_RELEASE] = "are of a later release, so this run learns its own",
    };
    GHashTable *table;
    verdict result = read_file(path, &table);
    if (result != SOUND)
        warning("the estimates in %s %s", path, troubles[result]);
    return table;
}

static int newest_first(const void *a, const void *b, void *table)
{
    const estimate *one = g_hash_table_lookup(table, *(char *const *)a);
    const estimate *other = g_hash_table_lookup(table, *(char *const *)b);
    return one->day != other->day ? (one->day > other->day ? -1 : 1)
                                  : strcmp(*(char *const *)a, *(char *const *)b);
}

static GString *print(GHashTable *table)
{
    guint count;
    g_autofree void **keys = g_hash_table_get_keys_as_array(table, &count);
    g_qsort_with_data(keys, (int)count, sizeof *keys, newest_first, table);
    GString *text = g_string_new(HEADING G_STRINGIFY(FORMAT_VERSION) "\n");
    for (guint i = 0; i < MIN(count, MOST_ENTRIES); i++) {
        estimate *one = g_hash_table_lookup(table, keys[i]);
        g_string_append_printf(text, "%s\t%" PRIu64 "\t%u\t%u\n", (char *)keys[i],
                               load_relaxed(&one->time), load_relaxed(&one->samples), one->day);
    }
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    g_string_append_printf(text, "%s\n", digest);
    return text;
}

/* No fsync, which would slow every close: the digest shows what a crash has damaged. */
static void replace_file(const char *path, const GString *text)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int descriptor = g_mkdir_with_parents(folder, 0700) == 0 ? g_mkstemp(draft) : -1;
    errno = descriptor < 0 ? errno : ENOSPC; /* for a short write */
    bool written = descriptor >= 0 && write(descriptor, text->str, text->len) == (ssize_t)text->len;
    if (descriptor >= 0)
        written &= close(descriptor) == 0;
    if (written && rename(draft, path) == 0)
        return;
    warning("the estimates are not kept in %s: %s", path, g_strerror(errno));
    if (descriptor >= 0)
        (void)unlink(draft);
}

void estimates_save(const char *path, GHashTable *table)
{
    g_autoptr(GHashTable) merged = NULL;
    verdict found = read_file(path, &merged);
    bool is_changed = found == DAMAGED;
    GHashTableIter each;
    g_hash_table_iter_init(&each, table);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        estimate *one = value;
        if (!load_relaxed(&one->is_new))
            continue;
        one->day = estimates_today();
        g_hash_table_insert(merged, g_strdup(key), g_memdup2(one, sizeof *one));
        is_changed = true;
    }
    if (!path || !is_changed || found > DAMAGED)
        return;
    g_autoptr(GString) text = print(merged);
    replace_file(path, text);
}
