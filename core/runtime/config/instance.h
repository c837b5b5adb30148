/* One entry of a configuration joined with its plugin: the options' values, and the host's services
 * that give them out. */
#ifndef HEDDLE_RUNTIME_CONFIG_INSTANCE_H
#define HEDDLE_RUNTIME_CONFIG_INSTANCE_H

#include "config.h"
#include "setup.h"
#include "support.h"

typedef struct instance {
    plugin plugin; /* first, so that a plugin or its hd_host leads back here */
    hd_section section;
    config_entry *entry; /* its own */
    /* A value for every option. A runtime frees these as it closes, and glib before 2.76 may
     * allocate to free a GPtrArray. */
    ARRAY(hd_setting *) settings;
} instance;

/* It has no values until instance_bind or instance_keep_unchecked. */
instance *instance_new(const config_entry *written);
void instance_free(instance *self);
/* NULL if there is no such option. */
hd_setting *instance_setting(const instance *self, const char *name);

/* Checks what was written against the descriptor's options, and fills in defaults and the table. */
hd_status instance_bind(instance *self, const config_entry *written, const hd_plugin *descriptor);
/* For a plugin that could not be loaded. */
hd_status instance_keep_unchecked(instance *self, const config_entry *written);

#endif
