AC_PREREQ([2.69])
AC_INIT([Heddle], [0.1.0], [], [heddle])
AC_CONFIG_SRCDIR([core/include/heddle/heddle.h])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux])

# Autoconf removes `core` after each check, meaning a core dump; here that is a folder.
rm () {
  for heddle_argument; do
    shift
    test "$heddle_argument" = core || set -- "$@" "$heddle_argument"
  done
  command rm "$@"
}

AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
# Only a checkout regenerates its build system, so a tarball's time stamps do not matter.
test -e "$srcdir/.git" || : "${enable_maintainer_mode=no}"
AM_MAINTAINER_MODE([enable])

AC_PROG_CC
AC_PROG_LN_S
AM_PROG_AR
LT_INIT([disable-static dlopen])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_ARG_ENABLE([sanitizer],
  [AS_HELP_STRING([--enable-sanitizer=LIST], [build with -fsanitize=LIST, such as thread])])

# HEDDLE_TRY_FLAG(FLAG, VARIABLE): appends FLAG if the compiler and the linker take it.
AC_DEFUN([HEDDLE_TRY_FLAG], [
  AC_MSG_CHECKING([whether $CC accepts $1])
  heddle_saved_cflags=$CFLAGS
  CFLAGS="$CFLAGS -Werror $1"
  AC_LINK_IFELSE([AC_LANG_SOURCE([int main(void) { return 0; }])],
    [AC_MSG_RESULT([yes]); $2="$$2 $1"], [AC_MSG_RESULT([no])])
  CFLAGS=$heddle_saved_cflags])

HEDDLE_CFLAGS="-std=gnu11 -pthread -fvisibility=hidden -Wall -Wextra -Wshadow -Wstrict-prototypes"
HEDDLE_CFLAGS="$HEDDLE_CFLAGS -Wmissing-prototypes -Wformat=2 -Wvla"
AS_IF([test "$enable_werror" = yes], [HEDDLE_CFLAGS="$HEDDLE_CFLAGS -Werror"])
AS_CASE([$enable_sanitizer], [''|no], [],
  [yes], [AC_MSG_ERROR([--enable-sanitizer needs a list, such as address,undefined])],
  [HEDDLE_CFLAGS="$HEDDLE_CFLAGS -fsanitize=$enable_sanitizer -fno-sanitize-recover=all"
   HEDDLE_CFLAGS="$HEDDLE_CFLAGS -fno-omit-frame-pointer"
   # Fences here order wake-ups, never data, so ThreadSanitizer need not model them.
   AS_CASE([$enable_sanitizer], [*thread*], [HEDDLE_TRY_FLAG([-Wno-tsan], [HEDDLE_CFLAGS])])])
AC_SUBST([HEDDLE_CFLAGS])
AC_SUBST([SANITIZER], [$enable_sanitizer])

HEDDLE_TRY_FLAG([-mprfchw], [RUNTIME_CFLAGS])
HEDDLE_TRY_FLAG([-fno-semantic-interposition], [RUNTIME_CFLAGS])
HEDDLE_TRY_FLAG([-fno-plt], [RUNTIME_CFLAGS])
AC_SUBST([RUNTIME_CFLAGS])

AC_MSG_CHECKING([for linker version scripts])
echo 'V { global: main; local: *; };' >conftest.map
heddle_saved_ldflags=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,--version-script=conftest.map"
AC_LINK_IFELSE([AC_LANG_PROGRAM], [version_scripts=yes], [version_scripts=no])
LDFLAGS=$heddle_saved_ldflags
AC_MSG_RESULT([$version_scripts])
AM_CONDITIONAL([HAVE_VERSION_SCRIPTS], [test "$version_scripts" = yes])

AC_SEARCH_LIBS([dlopen], [dl])
AC_CHECK_HEADERS([execinfo.h], [AC_SEARCH_LIBS([backtrace], [execinfo])])
AC_CHECK_FUNCS([sched_getcpu pthread_condattr_setclock])
PKG_CHECK_MODULES([GLIB], [glib-2.0 >= 2.68])
PKG_CHECK_MODULES([LIBCONFIG], [libconfig >= 1.5])
PKG_CHECK_MODULES([ZLIB], [zlib])

m4_include([core/cli/checks.m4])
m4_include([plugins/devices/checks.m4])
m4_include([plugins/transports/mpi/checks.m4])
m4_include([kernels/checks.m4])
m4_include([examples/checks.m4])
m4_include([tests/checks.m4])

AC_CONFIG_FILES([Makefile core/heddle.pc kernels/heddle-ops.pc plugin-api/heddle-plugin.pc])
AC_CONFIG_FILES([plugin-api/heddle-plugin-uninstalled.pc])
AC_OUTPUT
