/* Configurations are read with glib, which aborts when memory is short, and libconfig, which does
 * not look. Plugins may use glib too. So each such step first makes sure of far more than it needs.
 * The rest of the library uses neither to allocate. */
#ifndef HEDDLE_RUNTIME_CONFIG_HEADROOM_H
#define HEDDLE_RUNTIME_CONFIG_HEADROOM_H

#include <heddle/heddle.h>

/* HD_NO_MEMORY unless the process can get 8 MiB, and that many bytes more, at this moment. */
hd_status headroom_check(size_t more);

#endif
