/* The disk cache, with a double of the host. */
#include "common/cache.h"
#include "folder.h"
#include "support/harness.h"

#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#define PLENTY (1 << 24)

static unsigned warnings;
static char warning[512];

HD_PRINTF(2, 3) static void keep_warning(const hd_host *host, const char *format, ...)
{
    (void)host;
    warnings++;
    va_list values;
    va_start(values, format);
    g_vsnprintf(warning, sizeof warning, format, values);
    va_end(values);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cache, cache_close)

static cache *open_cache(uint64_t limit)
{
    static const hd_host host = {.size = sizeof host, .warn = keep_warning};
    warnings = 0;
    return cache_open(&host, "test", limit);
}

static cache_key key_of(const char *name)
{
    return cache_key_of((const char *[]){name, NULL});
}

static char *path_of(const char *folder, const char *name, const char *suffix)
{
    cache_key key = key_of(name);
    return g_strconcat(folder, "/heddle/test/", key.digest, suffix, NULL);
}

static void store(cache *self, const char *name, const char *text)
{
    cache_key key = key_of(name);
    cache_store(self, &key, text, strlen(text));
}

/* With NULL, whether it has nothing of that name. */
static bool holds(cache *self, const char *name, const char *text)
{
    cache_key key = key_of(name);
    size_t size = 0;
    g_autofree char *found = cache_load(self, &key, &size);
    if (!found || !text)
        return !found && !text;
    return size == strlen(text) && memcmp(found, text, size) == 0;
}

static void age(const char *folder, const char *name, const char *suffix, time_t seconds)
{
    g_autofree char *path = path_of(folder, name, suffix);
    time_t then = time(NULL) - seconds;
    assert_int_equal(utime(path, &(struct utimbuf){then, then}), 0);
}

static void overwrite(const char *path, const char *bytes, size_t size)
{
    (void)unlink(path);
    assert_true(g_file_set_contents_full(path, bytes, (gssize)size, 0, 0600, NULL));
}

static void keys_depend_on_where_the_parts_divide(void **state)
{
    (void)state;
    cache_key first = cache_key_of((const char *[]){"ab", "c", NULL});
    cache_key second = cache_key_of((const char *[]){"a", "bc", NULL});
    assert_string_not_equal(first.digest, second.digest);
}

static void a_damaged_entry_is_absent_and_can_be_replaced(void **state)
{
    g_autoptr(cache) self = open_cache(PLENTY);
    assert_true(holds(self, "a", NULL));
    store(self, "a", "contents");
    g_autofree char *path = path_of(*state, "a", "");
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    for (size_t i = 0; i < size; i++) {
        overwrite(path, bytes, i);
        assert_true(holds(self, "a", NULL));
        bytes[i] ^= 1;
        overwrite(path, bytes, size);
        assert_true(holds(self, "a", NULL));
        bytes[i] ^= 1;
    }
    g_autofree char *misplaced = path_of(*state, "b", "");
    overwrite(misplaced, bytes, size);
    assert_true(holds(self, "b", NULL));
    store(self, "a", "again");
    assert_true(holds(self, "a", "again"));

    assert_int_equal(unlink(path) | mkfifo(path, 0600), 0);
    assert_true(holds(self, "a", NULL));
    store(self, "a", "and again");
    assert_true(holds(self, "a", "and again"));
    assert_int_equal(warnings, 0);
}

static void nothing_that_others_can_write_is_loaded(void **state)
{
    g_autofree char *entry = path_of(*state, "a", "");
    g_autofree char *folder = g_path_get_dirname(entry);
    g_autofree char *root = g_path_get_dirname(folder);
    const char *paths[] = {entry, folder, root};
    for (unsigned i = 0; i < 2 * G_N_ELEMENTS(paths); i++) {
        g_autoptr(cache) self = open_cache(PLENTY);
        store(self, "a", "contents");
        assert_int_equal(chmod(paths[i / 2], i % 2 ? 0770 : 0707), 0);
        assert_true(holds(self, "a", NULL));
        assert_int_equal(warnings, i >= 2);
        assert_int_equal(chmod(paths[i / 2], 0700), 0);
        assert_true(holds(self, "a", "contents"));
    }
    assert_contains(warning, folder, "another user can write there");
}

static void a_folder_that_cannot_be_made_is_one_warning(void **state)
{
    g_autofree char *obstacle = g_strconcat(*state, "/heddle", NULL);
    assert_true(g_file_set_contents(obstacle, "", 0, NULL));
    g_autoptr(cache) self = open_cache(PLENTY);
    store(self, "a", "contents");
    store(self, "b", "contents");
    assert_true(holds(self, "a", NULL));
    assert_int_equal(warnings, 1);
    assert_contains(warning, obstacle, "Not a directory");
}

static void the_least_recently_used_entries_go(void **state)
{
    g_autofree char *text = g_strnfill(1000, 'x');
    g_autoptr(cache) off = open_cache(0);
    store(off, "a", text);
    assert_int_equal(count_files(*state, ""), 0);

    g_autoptr(cache) self = open_cache(3500);
    const char *names[] = {"a", "b", "c"};
    for (time_t i = 0; i < 3; i++) {
        store(self, names[i], text);
        age(*state, names[i], "", 300 - 100 * i);
    }
    g_autofree char *abandoned = path_of(*state, "a", ".1");
    g_autofree char *busy = path_of(*state, "a", ".2");
    assert_true(g_file_set_contents(abandoned, "", 0, NULL) &&
                g_file_set_contents(busy, "", 0, NULL));
    age(*state, "a", ".1", 7200);

    assert_true(holds(self, "a", text));
    store(self, "d", text);
    assert_true(holds(self, "b", NULL));
    assert_true(holds(self, "a", text) && holds(self, "c", text) && holds(self, "d", text));
    assert_true(access(abandoned, F_OK) != 0 && access(busy, F_OK) == 0);
}

/* Once it has stored an entry, a process always finds a whole one, whoever wrote it. */
static bool race(int id)
{
    g_autoptr(cache) self = open_cache(PLENTY);
    g_autofree char *text = g_strnfill(20000 * (gsize)id, (char)id);
    cache_key key = key_of("a");
    for (int round = 0; round < 40; round++) {
        store(self, "a", text);
        size_t size = 0;
        g_autofree char *found = cache_load(self, &key, &size);
        if (!found || size != 20000 * (size_t)found[0] || memcmp(found, found + 1, size - 1) != 0)
            return false;
    }
    return warnings == 0;
}

static void processes_may_race(void **state)
{
    pid_t children[6];
    for (int i = 0; i < 6; i++) {
        children[i] = fork();
        assert_true(children[i] >= 0);
        if (children[i] == 0)
            _exit(race(i + 1) ? 0 : 1);
    }
    for (int i = 0; i < 6; i++) {
        int status = -1;
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_int_equal(status, 0);
    }
    assert_int_equal(count_files(*state, "heddle/test"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_depend_on_where_the_parts_divide),
        IN_A_FOLDER(a_damaged_entry_is_absent_and_can_be_replaced),
        IN_A_FOLDER(nothing_that_others_can_write_is_loaded),
        IN_A_FOLDER(a_folder_that_cannot_be_made_is_one_warning),
        IN_A_FOLDER(the_least_recently_used_entries_go),
        IN_A_FOLDER(processes_may_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
