# MPI is optional. Its flags come from pkg-config, or from MPI_CFLAGS and MPI_LIBS.
AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi@<:@=MODULE@:>@],
  [build the mpi transport with this pkg-config module, such as ompi-c or mpich])])
AC_ARG_VAR([MPIEXEC], [the launcher of that MPI, for tests and benchmarks])
have_mpi=no
AS_CASE([$with_mpi],
  [no], [mpi_modules=],
  [''|yes], [mpi_modules="mpi-c ompi-c mpich"],
  [mpi_modules=$with_mpi])
for mpi_module in $mpi_modules; do
  PKG_CHECK_MODULES([MPI], [$mpi_module], [have_mpi=yes; break], [:])
done
AS_CASE([$have_mpi:$with_mpi],
  [yes:*], [
    # Debian keeps each launcher under its implementation's name.
    AS_CASE([$mpi_module], [ompi*], [mpi_suffix=.openmpi], [mpich], [mpi_suffix=.mpich], [mpi_suffix=])
    AC_PATH_PROGS([MPIEXEC], [mpiexec$mpi_suffix mpiexec mpirun])],
  [no:|no:no], [MPIEXEC=],
  [AC_MSG_ERROR([MPI was asked for, but pkg-config has none of: $mpi_modules])])
AM_CONDITIONAL([HAVE_MPI], [test $have_mpi = yes])
