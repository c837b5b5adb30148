/* Stands between the library's own objects and the C library, by the linker's --wrap, and refuses
 * memory, mappings and threads on request. It sees nothing of what glib, libconfig and the plugins
 * ask for; glib.sh and address_space.c are about those. */
#ifndef HEDDLE_TESTS_EXHAUSTION_SHORTAGE_H
#define HEDDLE_TESTS_EXHAUSTION_SHORTAGE_H

#include <stdbool.h>

/* Refuses the nth request from now, counted from 1 over all threads; and if it `lasts`, each later
 * one. */
void shortage_plan(unsigned nth, bool lasts);
/* While it is paused, requests are granted and not counted. It starts so. */
void shortage_pause(bool paused);
bool shortage_has_struck(void);
/* Blocks that have not been freed, and threads that have not been joined. */
unsigned shortage_outstanding(void);

#endif
