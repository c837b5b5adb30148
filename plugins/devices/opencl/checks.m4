# The plugin needs only the headers. Its tests and benchmark also link the loader.
AC_CHECK_HEADER([CL/cl.h], [have_opencl_headers=yes], [have_opencl_headers=no
  AC_MSG_WARN([the opencl device is left out: it needs CL/cl.h (on Debian, ocl-icd-opencl-dev)])])
AM_CONDITIONAL([HAVE_OPENCL_HEADERS], [test "$have_opencl_headers" = yes])
AC_CHECK_LIB([OpenCL], [clGetPlatformIDs], [have_opencl=$have_opencl_headers], [have_opencl=no])
AM_CONDITIONAL([HAVE_OPENCL], [test "$have_opencl" = yes])
