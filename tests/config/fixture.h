/* What the configuration tests share. Each test runs in an empty folder of its own, with a clean
 * environment in which plugins/ is searched. */
#ifndef HEDDLE_TESTS_CONFIG_FIXTURE_H
#define HEDDLE_TESTS_CONFIG_FIXTURE_H

#include <glib.h>
#include <heddle/tools.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_config, hd_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_setup, hd_setup_free)

#define IN_FRESH_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

/* Paths are relative to the test's folder. `size` may be -1. */
void write_file(const char *path, const char *bytes, gssize size);
void install_double(const char *folder, const char *kind, const char *name);
/* The absolute path, which lasts for good. */
const char *here(const char *path);

/* Loads as hd_open would. NULL on failure. */
hd_setup *try_file(const char *path);
/* The same, for text that it first writes to test.conf. */
hd_setup *try_text(const char *text);
hd_setup *accepted(const char *text);
/* The message must start with test.conf and the line, and contain the cause. */
void assert_refused(const char *text, unsigned line, const char *cause);
void assert_error_has(const char *words);

const hd_section *section_of(const hd_setup *setup, const char *name);
const hd_setting *setting_of(const hd_setup *setup, const char *section, const char *name);

#endif
