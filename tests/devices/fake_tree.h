/* A temporary folder that stands in for /proc and /sys. */
#ifndef HEDDLE_TESTS_FAKE_TREE_H
#define HEDDLE_TESTS_FAKE_TREE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

/* Runs `test` with the folder's path as its state. */
#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, tree_create, tree_remove)

int tree_create(void **root);
int tree_remove(void **root);
void tree_write(const char *root, const char *name, const char *text);

#endif
