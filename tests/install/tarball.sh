#!/bin/bash
# tarball.sh TARBALL: the quick part of `make distcheck`, and what that leaves out. It compiles nothing.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
export MAKEFLAGS='' CONFIG_SHELL=/bin/sh

contents() {
    find . -mindepth 1 "$@" | cut -c 3- | sort
}

# Hidden files serve only the linters, CI and git.
holds_the_tracked_files() {
    git -c safe.directory="$SOURCE_DIR" -C "$SOURCE_DIR" ls-files --error-unmatch . >../tracked ||
        fail "this check needs a git checkout"
    diff <(grep -vE '(^|/)\.' ../tracked | sort) \
        <(contents ! -type d | grep -vxE 'configure|Makefile\.in|aclocal\.m4|\.aux/.*') ||
        fail "the tarball lacks the files marked <, and git does not track those marked >"
}

hide_the_autotools() {
    local folder folders
    IFS=: read -ra folders <<<"$PATH"
    mkdir ../bin
    for folder in "${folders[@]}"; do
        # The first of each name stays.
        [[ $folder != /* ]] || ln -s "$folder"/* ../bin/ 2>/dev/null || :
    done
    rm -f ../bin/{aclocal*,auto{conf,header,m4te,make,reconf}*,libtool*,m4,git}
    PATH=$scratch/bin
}

# As after a plain copy, at its worst.
make_the_generated_files_oldest() {
    touch -t 200001010000 configure Makefile.in
    touch -t 200001010001 aclocal.m4
}

needs_nothing_more() {
    ./configure --quiet --disable-dependency-tracking >../log 2>&1 || fail "configure: $(<../log)"
    # shellcheck disable=SC2016 # for make
    echo 'everything: all-am $(check_LTLIBRARIES) $(check_PROGRAMS) $(EXTRA_PROGRAMS)' >../everything.mk
    "$MAKE" --dry-run -f Makefile -f ../everything.mk everything >../plan 2>../log || fail "make: $(<../log)"
    grep -q 'core/runtime/submit\.c' ../plan || fail "make would not build the library"
    ! grep -E 'missing.? (aclocal|autoconf|automake)|--recheck' ../plan ../log ||
        fail "make would regenerate the build system"
}

tar -xzf "$1"
cd heddle-*/
contents >../unpacked
holds_the_tracked_files
hide_the_autotools
make_the_generated_files_oldest
needs_nothing_more
"$MAKE" distclean >../log 2>&1 || fail "make distclean: $(<../log)"
contents | diff ../unpacked - || fail "make distclean removed the files marked <, and left those marked >"
echo "${1##*/} has the tracked files, and needs no autotools."
