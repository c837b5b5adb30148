/* Runs one case, and says how it went. */
#ifndef HEDDLE_CLI_CHECK_VERDICT_H
#define HEDDLE_CLI_CHECK_VERDICT_H

#include "case.h"

#define RESULT_PASS "pass"
#define RESULT_FAIL "fail"
#define RESULT_NOT_SUPPORTED "not-supported"
/* No verdict: the options are wrong. */
#define RESULT_REFUSED "refused"

/* Takes an object with "result" and "detail", and must end the process. */
typedef void (*verdict_handler)(json_t *verdict);

/* Loads `tested.plugin` from its path, moves to the folder, and runs the case in this process. */
G_GNUC_NORETURN void run_case(subject tested, const check_case *one, const char *folder,
                              verdict_handler handler);

/* Runs another case from within that one. */
const char *try_case(const subject *tested, const check_case *one);

/* The cases for a kind of plugin, in order. The caller frees the array. */
GPtrArray *cases_of_kind(const char *kind);

#endif
