#!/bin/bash
# The project keeps the rules of parts.py, and a made-up one that breaks each of them is caught.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
read -ra cc <<<"$CC"

directions() {
    python3 -B "$SOURCE_DIR/tests/layout/directions.py" "$@"
}

# put FILE LINE...
put() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# catches [BUILD_FOLDER]: the made-up project has just the violations on standard input.
catches() {
    ! directions . "$@" >../found || fail "the planted violations passed"
    diff <(sort) <(sort ../found) || fail "those marked < were missed, and those marked > made up"
}

violations_in_sources_are_caught() (
    mkdir sources && cd sources
    cat >Makefile.am <<'END'
EXTRA_DIST = notes.txt core kernels plugins
pkginclude_HEADERS = core/include/heddle/a.h core/runtime/task.h
lib_LTLIBRARIES = libheddle.la
libheddle_la_SOURCES = core/runtime/a.c
libheddle_la_LIBADD = -lm -lhwloc
include examples/build.am
plugin_LTLIBRARIES = one.la
one_la_SOURCES = plugins/devices/one/a.c
one_la_CPPFLAGS = -I$(srcdir)/plugins -I$(srcdir)/core/include
one_la_LIBADD = libheddle.la
noinst_LTLIBRARIES = kernels/libreference.la
kernels_libreference_la_SOURCES = kernels/reference/a.c
END
    # shellcheck disable=SC2016 # for make
    put examples/build.am 'PRIVATE = -I$(srcdir)/core/runtime' 'if RARE' 'example_PROGRAMS += a' endif \
        'a_SOURCES = examples/a.c kernels/reference/a.c' 'a_CPPFLAGS = $(PRIVATE)' \
        'a_LDADD = libheddle.la kernels/libreference.la'
    put notes.txt
    put core/stray.c
    put core/include/heddle/a.h '#include <stdint.h>' '#include <glib.h>'
    put core/runtime/task.h '#include <glib.h>'
    put core/runtime/a.c '#include "task.h"' '#include <hwloc.h>' '#include <unheard-of.h>'
    put core/cli/a.c '#include <heddle/a.h>' '#include "../runtime/task.h"'
    put examples/a.c '#include "task.h"'
    put plugins/devices/one/a.c '#include <heddle/a.h>' '#include "devices/two/a.h"'
    put plugins/devices/two/a.h "$(seq 1000)"
    put kernels/reference/a.c "$(seq 1001)"
    catches <<'END'
notes.txt does not belong at the top level
core/stray.c belongs to no part
core/runtime/task.h is installed, but lies outside the folders of installed headers
core/include/heddle/a.h:2 may not include glib.h
core/runtime/a.c:2 may not include hwloc.h
core/runtime/a.c:3 may not include unheard-of.h
core/cli/a.c:2 may not include core/runtime/task.h
examples/a.c:1 may not include core/runtime/task.h
plugins/devices/one/a.c:1 may not include core/include/heddle/a.h
plugins/devices/one/a.c:2 may not include plugins/devices/two/a.h
kernels/reference/a.c has more than 1000 lines
libheddle.la may not link -lhwloc
one.la may not search core/include for headers
one.la may not link libheddle.la
a may not compile kernels/reference/a.c
a may not search core/runtime for headers
a may not link kernels/libreference.la
END
)

violations_in_binaries_are_caught() (
    mkdir -p binaries/.libs && cd binaries
    put Makefile.am 'lib_LTLIBRARIES = libheddle.la' 'libheddle_la_SOURCES = core/runtime/a.c' \
        'plugin_LTLIBRARIES = one.la' 'one_la_SOURCES = plugins/devices/one/a.c'
    put core/runtime/a.c 'int runtimes, latest; _Thread_local int depth = 1;' \
        'const char *const names[] = {"constant"}; int hd_open(void) { return 0; }'
    put plugins/devices/one/a.c 'int hd_open(void); int start(void) { return hd_open(); }'
    "${cc[@]}" -shared -fPIC core/runtime/a.c -o .libs/libheddle.so
    "${cc[@]}" -shared -fPIC plugins/devices/one/a.c -o .libs/one.so -L.libs -lheddle
    catches . <<'END'
libheddle has the mutable global runtimes
libheddle has the mutable global depth
one.la may not need libheddle.so
one.la leaves hd_open undefined, which is in no library that it may use
END
)

violations_in_sources_are_caught
# A sanitizer adds libraries and variables of its own.
if [[ ${SANITIZER:-no} == no ]] && getconf GNU_LIBC_VERSION >/dev/null 2>&1; then
    violations_in_binaries_are_caught
    built=("$BUILD_DIR")
else
    echo "the built files are checked only with glibc, and without a sanitizer"
fi
directions "$SOURCE_DIR" "${built[@]}" || fail "the rules are in tests/layout/parts.py"
