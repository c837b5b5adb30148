#!/bin/bash
# Each release's plugins, options, flags and keys of JSON are still there.
# shellcheck source=tests/releases/common.bash
. "$SOURCE_DIR/tests/releases/common.bash"

cp "${releases[0]}/files/run.record" .
list_names >names

# These are built only where their libraries are.
absent=none
for part in cusolver:CUSOLVER mpi:MPI opencl:OPENCL_HEADERS; do
    ! grep -qxF "S[\"HAVE_${part#*:}_TRUE\"]=\"#\"" "$BUILD_DIR/config.status" || absent+="|${part%:*}"
done
for release in "${releases[@]}"; do
    grep -vE "^($absent) " "$release/names.txt" >due
    keeps "the command and plugins of ${release##*/}" due names
done
