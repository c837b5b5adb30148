/* For tools: configurations as objects, and the plugin loader. Errors are as in heddle.h. */
#ifndef HEDDLE_TOOLS_H
#define HEDDLE_TOOLS_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time may change a configuration; many may read it. */
typedef struct hd_config hd_config;

/* Finds and reads the configuration that hd_open would, overrides from `heddle run` included. */
HD_EXPORT HD_MUST_CHECK hd_status hd_config_load(const char *path, hd_config **config);
/* Reads one from memory, with no overrides. Errors call it `name`. */
HD_EXPORT HD_MUST_CHECK hd_status hd_config_parse(const char *text, const char *name,
                                                  hd_config **config);
HD_EXPORT void hd_config_free(hd_config *config);

/* Like hd_open. The configuration is not needed afterwards. */
HD_EXPORT HD_MUST_CHECK hd_status hd_open_with(const hd_config *config, hd_runtime **runtime);

#ifdef __cplusplus
}
#endif
#endif
