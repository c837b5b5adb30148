#include "error.h"

#include <heddle/tools.h>

hd_status hd_open(const char *config_path, hd_runtime **runtime)
{
    if (!runtime)
        return error_set(HD_INVALID, "hd_open: the pointer for the runtime is NULL");
    *runtime = NULL;
    hd_config *config;
    hd_status status = hd_config_load(config_path, &config);
    if (status != HD_OK)
        return status;
    status = hd_open_with(config, runtime);
    hd_config_free(config);
    return status;
}
