# Examples lie two folders below the library, wherever the prefix is moved.
AS_CASE([$host_os],
  [darwin*], [EXAMPLE_LINK='-Wl,-rpath,@loader_path/../..'],
  [EXAMPLE_LINK="-Wl,-rpath,'\$\$ORIGIN/../..'"])
AC_SUBST([EXAMPLE_LINK])
