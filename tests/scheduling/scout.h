/* What tests share with the scheduler double in scout.c. */
#ifndef HEDDLE_TESTS_SCOUT_H
#define HEDDLE_TESTS_SCOUT_H

#define SCOUT "\"scout\""
#define TOLD 424242

#endif
