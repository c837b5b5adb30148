#include "fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int enter_folder(void **state)
{
    *state = g_dir_make_tmp("heddle-XXXXXX", NULL);
    if (!*state || chdir(*state) != 0)
        return -1;
    g_unsetenv("HEDDLE_CONFIG");
    g_unsetenv("HEDDLE_OVERRIDES");
    g_setenv("HOME", here("home"), TRUE);
    g_setenv("XDG_CONFIG_HOME", here("xdg"), TRUE);
    g_setenv("HEDDLE_PLUGIN_PATH", here("plugins"), TRUE);
    install_double("plugins", "device", "double");
    return 0;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

int leave_folder(void **state)
{
    g_autofree char *folder = *state;
    return chdir("/") != 0 ? -1 : nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *here(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_intern_string(absolute);
}

void write_file(const char *path, const char *bytes, gssize size)
{
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    (void)remove(path);
    assert_true(g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0700, NULL));
}

void install_double(const char *folder, const char *kind, const char *name)
{
    g_autofree char *bytes = NULL;
    gsize size = 0;
    assert_true(
        g_file_get_contents(BUILD_DIR "/tests/config/.libs/plugin-double.so", &bytes, &size, NULL));
    g_autofree char *path = g_strdup_printf("%s/heddle-%s-%s.so", folder, kind, name);
    write_file(path, bytes, (gssize)size);
}

hd_setup *try_file(const char *path)
{
    g_autoptr(hd_config) config = NULL;
    hd_setup *setup = NULL;
    if (hd_config_load(path, &config) != HD_OK || hd_setup_create(config, &setup) != HD_OK)
        assert_null(setup);
    return setup;
}

hd_setup *try_text(const char *text)
{
    write_file("test.conf", text, -1);
    return try_file("test.conf");
}

hd_setup *accepted(const char *text)
{
    hd_setup *setup = try_text(text);
    if (!setup)
        fail_msg("%s\nwas refused: %s", text, hd_last_error()->message);
    return setup;
}

void assert_error_has(const char *words)
{
    if (!strstr(hd_last_error()->message, words))
        fail_msg("expected \"%s\" in: %s", words, hd_last_error()->message);
}

void assert_refused(const char *text, unsigned line, const char *cause)
{
    if (try_text(text))
        fail_msg("%s\nwas accepted", text);
    g_autofree char *place = g_strdup_printf("test.conf:%u: ", line);
    if (!g_str_has_prefix(hd_last_error()->message, place))
        fail_msg("expected \"%s\" to start: %s", place, hd_last_error()->message);
    assert_error_has(cause);
}

const hd_section *section_of(const hd_setup *setup, const char *name)
{
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section(setup, i)); i++)
        if (g_str_equal(section->name, name))
            return section;
    g_error("there is no section \"%s\"; the last error was: %s", name, hd_last_error()->message);
}

const hd_setting *setting_of(const hd_setup *setup, const char *section, const char *name)
{
    const hd_section *owner = section_of(setup, section);
    for (size_t i = 0; i < owner->setting_count; i++)
        if (g_str_equal(owner->settings[i]->name, name))
            return owner->settings[i];
    g_error("%s has no setting \"%s\"", section, name);
}
