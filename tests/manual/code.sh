#!/bin/bash
# Every block of C and C++ in the README and the manual compiles. Other tests run the whole programs.
# shellcheck source=tests/manual/common.bash
. "$SOURCE_DIR/tests/manual/common.bash"

opencl=(-DCL_TARGET_OPENCL_VERSION=120 -include CL/cl.h)
compile -fsyntax-only "${opencl[@]}" -x c /dev/null 2>/dev/null || opencl=()

# A fragment is statements, unless it defines a function or includes a header.
as_file() {
    local page=${1%-*} line=${1##*-} definitions=false
    ! grep -qE '^(\{|#include)' "$1" || definitions=true
    grep -q '^#include' "$1" || echo "#include \"$SOURCE_DIR/tests/manual/context.h\""
    $definitions || echo 'void fragment(void) {'
    echo "#line ${line%.*} \"$page.md\""
    cat "$1"
    $definitions || echo '}'
}

cut_blocks c
# The dialect's sample is compiled through the block that includes it.
mv "$(grep -l '^HD_KERNEL(normalise' ./*.c)" normalise.hdk

compiled=0
for block in *.c; do
    flags=(-fsyntax-only -Wno-unused -Wno-unused-result -Wno-missing-field-initializers)
    if grep -qE '\bcl_(int|mem)\b' "$block"; then
        ((${#opencl[@]})) || continue
        flags+=("${opencl[@]}")
    fi
    as_file "$block" | compile "${flags[@]}" -x c - || fail "$block does not compile"
    compiled=$((compiled + 1))
done

cut_blocks cpp
for block in *.cpp; do
    as_file "$block" | "${CXX:-c++}" -std=c++17 -Wall -Werror -Wno-unused -fsyntax-only -include iterator \
        -I"$SOURCE_DIR"/{core/include,kernels/include,plugin-api} -x c++ - || fail "$block does not compile"
done
((compiled >= 25)) || fail "only $compiled blocks were found"
