AC_ARG_WITH([blas], [AS_HELP_STRING([--without-blas],
  [run the portable operators on the CPU too, not CBLAS and LAPACKE])])

# Asking for OpenBLAS by name keeps a slow reference BLAS from being chosen beside it.
have_blas=no
AS_IF([test "$with_blas" != no], [
  for heddle_blas in 'openblas lapacke' openblas 'cblas lapacke' 'blas lapacke' lapacke; do
    test -n "$BLAS_LIBS" || $PKG_CONFIG --exists "$heddle_blas" && break
  done
  PKG_CHECK_MODULES([BLAS], [$heddle_blas], [have_blas=yes], [have_blas=no])])

AS_IF([test "$have_blas" = yes], [
  heddle_saved_cflags=$CFLAGS heddle_saved_libs=$LIBS
  CFLAGS="$CFLAGS $BLAS_CFLAGS" LIBS="$BLAS_LIBS $LIBS"
  AC_CHECK_HEADERS([cblas.h lapacke.h], [], [have_blas=no])
  AC_CHECK_FUNCS([cblas_dgemm LAPACKE_dpotrf_work], [], [have_blas=no])
  AC_CHECK_FUNCS([openblas_set_num_threads blas_thread_shutdown_])
  CFLAGS=$heddle_saved_cflags LIBS=$heddle_saved_libs])

AS_IF([test "$have_blas" = no && test "$with_blas" = yes],
  [AC_MSG_ERROR([--with-blas needs CBLAS and LAPACKE])],
  [test "$have_blas" = no && test "$with_blas" != no],
  [AC_MSG_WARN([the operators will be slow on the CPU without CBLAS and LAPACKE (on Debian, libopenblas-dev and liblapacke-dev)])])
AM_CONDITIONAL([HAVE_BLAS], [test "$have_blas" = yes])
