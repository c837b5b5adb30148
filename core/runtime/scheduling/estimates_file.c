#include "estimates_file.h"

#include "config/places.h"
#include "error.h"
#include "file.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define HEADING "heddle estimates "
#define FORMAT_VERSION 1
#define DIGEST_FORMAT "%016" PRIx64 "\n"
#define DIGEST_LENGTH 17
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

char *estimate_key(const char *device_model, const char *kind, const char *name, uint64_t size)
{
    prose key = {0};
    prose_add_escaped(&key, device_model, LONGEST_NAME);
    prose_add(&key, "\t%s\t", kind);
    prose_add_escaped(&key, name, LONGEST_NAME);
    prose_add(&key, "\t%" PRIu64, size);
    return prose_finish(&key);
}

estimate *estimates_find_or_add(hashtable *table, const char *key)
{
    size_t size = strlen(key) + 1;
    uint64_t hash = hash_bytes(key, size);
    estimate *found = hashtable_find(table, hash);
    while (found && strcmp(found->key, key) != 0)
        found = hashtable_find_another(&found->by_key);
    if (!found && (found = calloc(1, sizeof *found + size))) {
        memcpy(found->key, key, size);
        hashtable_add(table, &found->by_key, hash);
    }
    return found;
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
        return words_format("%s/heddle/estimates", base);
    return home && g_path_is_absolute(home) ? words_format("%s/.cache/heddle/estimates", home)
                                            : NULL;
}

/* Cuts the last field off the line. */
static bool take_number(char *line, uint64_t most, guint64 *value)
{
    char *tab = strrchr(line, '\t');
    if (!tab)
        return false;
    *tab = '\0';
    char *end;
    *value = g_ascii_strtoull(tab + 1, &end, 10);
    return g_ascii_isdigit(tab[1]) && !*end && *value <= most;
}

static verdict add_line(hashtable *table, char *line)
{
    guint64 day, samples, time;
    if (!take_number(line, UINT32_MAX, &day) || !take_number(line, UINT32_MAX, &samples) ||
        !take_number(line, LONGEST_ESTIMATE, &time))
        return DAMAGED;
    estimate *added = estimates_find_or_add(table, line);
    if (!added)
        return UNREADABLE;
    store_relaxed(&added->time, time);
    store_relaxed(&added->samples, (uint32_t)samples);
    added->day = (uint32_t)day;
    return SOUND;
}

static verdict parse(char *text, size_t size, hashtable *table)
{
    if (size < strlen(HEADING) + DIGEST_LENGTH || strlen(text) != size ||
        !g_str_has_prefix(text, HEADING))
        return DAMAGED;
    size_t covered = size - DIGEST_LENGTH;
    char digest[DIGEST_LENGTH + 1];
    (void)snprintf(digest, sizeof digest, DIGEST_FORMAT, hash_bytes(text, covered));
    if (strcmp(digest, text + covered) != 0)
        return DAMAGED;
    text[covered] = '\0';
    char *line;
    guint64 version = g_ascii_strtoull(text + strlen(HEADING), &line, 10);
    if (version != FORMAT_VERSION || *line++ != '\n')
        return version > FORMAT_VERSION ? FROM_A_LATER_RELEASE : DAMAGED;
    verdict result = SOUND;
    for (char *end; result == SOUND && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        result = add_line(table, line);
    }
    return result;
}

/* The table stays empty unless the file is sound. */
static verdict read_file(const char *path, hashtable *table)
{
    struct stat about;
    if (!path || stat(path, &about) != 0)
        return SOUND;
    if (about.st_size > LARGEST_FILE)
        return DAMAGED;
    size_t size;
    char *text = S_ISREG(about.st_mode) ? file_read(path, &size) : NULL;
    verdict result = text ? parse(text, size, table) : UNREADABLE;
    free(text);
    if (result != SOUND)
        hashtable_free_all(table, free);
    return result;
}

void estimates_load(const char *path, hashtable *table)
{
    static const char *const troubles[] = {
        [DAMAGED] = "are damaged, and will be rebuilt",
        [UNREADABLE] = "cannot be read, so this run learns its own",
        [FROM_A_LATER_RELEASE] = "are of a later release, so this run learns its own",
    };
    verdict result = read_file(path, table);
    if (result != SOUND)
        warning("the estimates in %s %s", path, troubles[result]);
}

static int newest_first(const void *a, const void *b)
{
    const estimate *one = *(estimate *const *)a;
    const estimate *other = *(estimate *const *)b;
    return one->day != other->day ? (one->day > other->day ? -1 : 1) : strcmp(one->key, other->key);
}

static char *print(const hashtable *table)
{
    estimate **all = (estimate **)malloc((table->count + 1) * sizeof(estimate *));
    prose text = {.is_short = !all};
    size_t count = 0;
    for (estimate *one = hashtable_after(table, NULL); all && one;
         one = hashtable_after(table, &one->by_key))
        all[count++] = one;
    if (count)
        qsort((void *)all, count, sizeof(estimate *), newest_first);
    prose_add(&text, HEADING "%d\n", FORMAT_VERSION);
    for (size_t i = 0; i < MIN(count, MOST_ENTRIES); i++)
        prose_add(&text, "%s\t%" PRIu64 "\t%u\t%u\n", all[i]->key, load_relaxed(&all[i]->time),
                  load_relaxed(&all[i]->samples), all[i]->day);
    free((void *)all);
    prose_add(&text, DIGEST_FORMAT, hash_bytes(text.bytes, text.length));
    return prose_finish(&text);
}

/* Whether there was any. Short of memory, some are left out. */
static bool merge_new(hashtable *merged, const hashtable *table)
{
    bool any = false;
    for (estimate *one = hashtable_after(table, NULL); one;
         one = hashtable_after(table, &one->by_key)) {
        estimate *copy =
            load_relaxed(&one->is_new) ? estimates_find_or_add(merged, one->key) : NULL;
        if (!copy)
            continue;
        store_relaxed(&copy->time, load_relaxed(&one->time));
        store_relaxed(&copy->samples, load_relaxed(&one->samples));
        copy->day = estimates_today();
        any = true;
    }
    return any;
}

/* No fsync, which would slow every close: the digest shows what a crash has damaged. */
void estimates_save(const char *path, const hashtable *table)
{
    hashtable merged = {0};
    verdict found = read_file(path, &merged);
    if (path && found <= DAMAGED && (merge_new(&merged, table) || found == DAMAGED)) {
        AUTO_WORDS char *text = print(&merged);
        if (!file_make_folders(path) || !file_replace(path, text, 0600))
            warning("the estimates are not kept in %s: %s", path, strerror(errno));
    }
    hashtable_free_all(&merged, free);
}
