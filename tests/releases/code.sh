#!/bin/bash
# Each release's plugins and programs, built with its own headers, work with the present libraries.
# They also still compile with the present headers.
# shellcheck source=tests/releases/common.bash
. "$SOURCE_DIR/tests/releases/common.bash"

# Frozen sources cannot be mended for a later compiler's warnings, so only a mismatch is an error.
warnings=(-Wno-error '-Werror='{implicit-function-declaration,incompatible-pointer-types,int-conversion})

# build SOURCE OPTION...: the release's headers hide the present ones.
build() {
    compile "${warnings[@]}" -fsyntax-only "$1"
    CC="$CC -I$release/include" compile "${warnings[@]}" -MD -MF used -pthread "$@"
    ! grep -E '/(core/include|kernels/include|plugin-api)/' used || fail "$1 was built with those"
}

for release in "${releases[@]}"; do
    mkdir "$scratch/${release##*/}"
    cd "$scratch/${release##*/}"
    cp "$release"/{plugins,programs}/* .
    for kind in device profiler scheduler transport; do
        build frozen-$kind.c -shared -fPIC -fvisibility=hidden -o heddle-$kind-frozen-$kind.so
        # A case that is not supported leaves the status 0.
        if ! heddle check --case load --case program ./heddle-$kind-frozen-$kind.so >out ||
            ! grep -q '^2 passed' out; then
            fail "the $kind of ${release##*/}: $(<out)"
        fi
    done
    echo 'plugin_path = "."; scheduler = { plugin = "frozen-scheduler"; verbose = true; };
        devices = "frozen-device"; profilers = "frozen-profiler"; transport = "frozen-transport";' >frozen.conf
    (expect_logdet "$(covariance_logdet 300)" heddle run -c frozen.conf cholesky --size 300 --tile 100) 2>err ||
        fail "$(<err)"
    grep -q '^frozen-scheduler: handed out' err || fail "the scheduler was not used: $(<err)"
    [[ $(grep -c '^"hd\..*,frozen-device0,' frozen-profiler.csv) == 10 ]] ||
        fail "the profiler wrote: $(<frozen-profiler.csv)"

    for answer in "$release"/programs/*.txt; do
        name=$(basename "$answer" .txt)
        build "$name.c" -o "$name" -L"$BUILD_DIR/.libs" -lheddle-ops -lheddle -lm -Wl,-rpath,"$BUILD_DIR/.libs"
        "./$name" | diff "$answer" - || fail "the program $name of ${release##*/} has another result"
    done
    # A plugin keeps the prelude that it was built with.
    ! command -v clang >/dev/null || find . -name '*.cl' -exec clang -cl-std=CL1.2 -fsyntax-only {} + ||
        fail "the prelude of ${release##*/} does not suit the source that devices now get"
done
