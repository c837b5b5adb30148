PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])

# What a run path calls the folder of the program that has it.
AS_CASE([$host_os], [darwin*], [RUN_PATH_ORIGIN=@loader_path], [RUN_PATH_ORIGIN='$$ORIGIN'])
AC_SUBST([RUN_PATH_ORIGIN])
