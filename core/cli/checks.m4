PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])

# What a run path calls the folder of the program that has it.
AS_CASE([$host_os], [darwin*], [RUN_PATH_ORIGIN=@loader_path], [RUN_PATH_ORIGIN='$$ORIGIN'])
AC_SUBST([RUN_PATH_ORIGIN])

# The .pc files name folders from their own, so that the prefix can move.
heddle_way_from_pkgconfigdir () (
  test "$prefix" != NONE || prefix=$ac_default_prefix
  test "$exec_prefix" != NONE || exec_prefix=$prefix
  from=$pkgconfigdir to=$[]1
  for heddle_round in 1 2 3 4; do eval "from=\"$from\" to=\"$to\""; done
  $SHELL "$srcdir/core/cli/relative-path.sh" "$from" "$to"
)
AC_SUBST([PKGCONFIGDIR_TO_PREFIX], [`heddle_way_from_pkgconfigdir '${prefix}'`])
AC_SUBST([PKGCONFIGDIR_TO_LIBDIR], [`heddle_way_from_pkgconfigdir "$libdir"`])
AC_SUBST([PKGCONFIGDIR_TO_INCLUDEDIR], [`heddle_way_from_pkgconfigdir "$includedir"`])
