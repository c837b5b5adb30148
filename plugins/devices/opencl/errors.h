/* OpenCL's error codes, in words. */
#ifndef HEDDLE_OPENCL_ERRORS_H
#define HEDDLE_OPENCL_ERRORS_H

#include "api.h"

/* The code's name, with advice where there is any. Free it with g_free. */
char *error_describe(cl_int code);

/* HD_NO_MEMORY, HD_DEVICE_LOST or HD_FAILED, as far as the code alone tells. */
hd_status error_status(cl_int code);

#endif
