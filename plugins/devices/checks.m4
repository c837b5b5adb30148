PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1])
m4_include([plugins/devices/opencl/checks.m4])
