#!/bin/bash
# Installs the build, moves the installation, and uses it from there.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
[[ $(uname) == Linux ]] || skip "this test reads ELF files and the GNU loader's log"

# Plain `install` would remake `all` under the tests that run beside this one.
MAKEFLAGS='' make -s -C "$BUILD_DIR" install-exec install-data DESTDIR="$PWD/old" >log 2>&1 ||
    fail "make install: $(<log)"
mv old 'moved here'
moved="$(pwd -P)/moved here"
ln -s 'moved here' link # `read` would split pkg-config's output at the space
heddle=$(find "$moved" -type f -name heddle -perm -u+x)
libdir=$(dirname "$(find "$moved" -name libheddle.so)")
read -ra cc <<<"$CC ${SANITIZER:+-fsanitize=${SANITIZER}}"
[[ $SANITIZER != no ]] || read -ra cc <<<"$CC"
read -ra cxx <<<"${CXX:-c++}"
strict=(-Wall -Wextra -Werror -pedantic-errors)

pc_folder() {
    dirname "$(find "$PWD/link/" -name heddle.pc)"
}

flags_of() {
    PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$(pc_folder) pkg-config "$@"
}

logging_the_loader() {
    env -u LD_LIBRARY_PATH LD_DEBUG=libs LD_DEBUG_OUTPUT="$PWD/loader" "$@"
}

runs_from_the_moved_files_alone() {
    [[ $(logging_the_loader "$heddle" run first) == "even: 2550, odd: 2500" ]] || fail "first"
    expect_logdet "$(covariance_logdet 300)" logging_the_loader "$heddle" run cholesky --size 300
    sed -n 's/.*calling init: //p' loader.* >loaded
    for name in libheddle.so libheddle-ops.so heddle-device-cpu.so heddle-scheduler-ws.so; do
        grep -qF "/$name" loaded || fail "the loader's log does not show $name"
    done
    grep -E '/(libheddle|heddle-)[^/]*$' loaded | grep -vF "$moved/" &&
        fail "those came from outside the moved prefix"
    grep -hF -e "$BUILD_DIR/" -e "$PWD/old/" loader.* && fail "the loader looked in those places"
    grep -E '/hwloc_|libOpenCL|libX11|libpciaccess|libcuda' loaded &&
        fail "those were opened with only the cpu device"
    [[ -z $(find "$moved" -type l -lname '/*') ]] || fail "a link is absolute"
    [[ -z $(find "$moved" -name '*.la') ]] || fail "libtool's files are installed, with absolute paths"
}

programs_and_plugins_build_through_pkg_config() {
    local flags
    read -ra flags < <(flags_of --cflags --libs heddle)
    "${cc[@]}" -std=c11 "${strict[@]}" "$SOURCE_DIR/examples/first.c" -o program "${flags[@]}" \
        -Wl,-rpath,"$libdir"
    read -ra flags < <(flags_of --cflags --libs heddle-plugin)
    mkdir plugins
    "${cc[@]}" -std=c11 "${strict[@]}" -shared -fPIC "$SOURCE_DIR/tests/install/outside_device.c" \
        -o plugins/heddle-device-outside.so "${flags[@]}"
    HEDDLE_PLUGIN_PATH=$PWD/plugins "$heddle" run --device outside ./program >out
    [[ $(grep -c '^outside ran add$' out) == 100 ]] || fail "the plugin did not run every task"
    grep -qx 'even: 2550, odd: 2500' out || fail "the program printed: $(tail -n 1 out)"
}

a_cxx_program_submits_tasks() {
    local flags
    read -ra flags < <(flags_of --cflags --libs heddle-ops)
    [[ ${SANITIZER:-no} == no ]] || flags+=("-fsanitize=$SANITIZER")
    "${cxx[@]}" -std=c++17 "${strict[@]}" "$SOURCE_DIR/tests/install/program.cpp" -o cxx "${flags[@]}" \
        -Wl,-rpath,"$libdir"
    [[ $(./cxx) == "31 21" ]] || fail "the C++ program printed: $(./cxx)"
}

the_installed_sources_compile() {
    local flags folder source
    read -ra flags < <(flags_of --cflags heddle)
    folder=$(dirname "$(find "$moved" -name README.md)")/examples
    for source in first plugins/{longest-path,matmul} stencil/solver; do
        "${cc[@]}" -std=c11 "${strict[@]}" "${flags[@]}" -I"$folder/stencil" -fsyntax-only "$folder/$source.c"
    done
}

the_manuals_operator_code_builds() {
    local flags
    read -ra flags < <(flags_of --cflags --libs heddle-ops)
    listing docs/tensors.md 1 >product.c
    listing docs/operators.md 2 >accepts.c
    "${cc[@]}" -std=c11 "${strict[@]}" product.c accepts.c -o product "${flags[@]}" \
        -Wl,-rpath,"$libdir"
    [[ $(./product) == "4 5 / 10 11" ]] || fail "the product is $(./product)"
    listing docs/autodiff.md 1 >fit.c
    listing docs/autodiff.md 2 >clipped.c
    "${cc[@]}" -std=c11 "${strict[@]}" fit.c clipped.c -o fit "${flags[@]}" -Wl,-rpath,"$libdir"
    [[ $(./fit) == "y = 2.00 x + 1.00" ]] || fail "the fitted line is $(./fit)"
}

the_manuals_cmake_project_builds() {
    command -v cmake >/dev/null || {
        echo "there is no cmake, so the manual's CMake project was not tried"
        return
    }
    mkdir project
    listing docs/installing.md 1 cmake >project/CMakeLists.txt
    listing docs/tensors.md 1 >project/product.c
    cp "$SOURCE_DIR/examples/first.c" project/
    cp "$SOURCE_DIR/tests/install/outside_device.c" project/outside.c
    (
        export CC="${cc[*]}" MAKEFLAGS=''
        PKG_CONFIG_PATH=$(pc_folder) cmake -S project -B project/build && cmake --build project/build
    ) >log 2>&1 || fail "cmake: $(<log)"
    [[ $(project/build/product) == "4 5 / 10 11" ]] || fail "CMake's program of operators"
    HEDDLE_PLUGIN_PATH=$PWD/project/build "$heddle" run --device outside project/build/first >out
    grep -qx 'outside ran add' out || fail "CMake's plugin did not run CMake's program"
}

# new_plugin_runs_cholesky KIND CONFIGURATION: leaves its messages in the file err.
new_plugin_runs_cholesky() {
    local kind=$1 name=my-$1
    "$heddle" new "$kind" "$name" >out || fail "heddle new $kind"
    (($(wc -l <"$name/$name.c") < 200)) || fail "the new $kind has 200 lines or more"
    MAKEFLAGS='' PKG_CONFIG_PATH='' make -C "$name" CC="${cc[*]}" CFLAGS="-std=c11 ${strict[*]}" \
        >log 2>&1 || fail "make: $(<log)"
    grep -qF "$SOURCE_DIR" log && fail "the new $kind was built from the checkout"
    "$heddle" check "./$name/heddle-$kind-$name.so" >out || fail "heddle check: $(<out)"
    grep -qxE 'pass +program' out || fail "heddle check did not run a program: $(<out)"
    echo "plugin_path = [ \"$name\" ]; $2" >"$name.conf"
    (expect_logdet "$(covariance_logdet 300)" \
        "$heddle" run -c "$name.conf" cholesky --size 300 --tile 100) 2>err || fail "$(<err)"
}

# Three tiles on a side make 10 tasks.
new_plugins_work_with_nothing_rebuilt() {
    new_plugin_runs_cholesky profiler 'profilers = "my-profiler";'
    [[ $(grep -c '^"hd\.' my-profiler.csv) == 10 ]] || fail "the profiler wrote: $(<my-profiler.csv)"

    new_plugin_runs_cholesky scheduler 'scheduler = { plugin = "my-scheduler"; verbose = true; };'
    grep -qE '^my-scheduler: handed out [1-9][0-9]+ tasks$' err || fail "the scheduler said: $(<err)"

    new_plugin_runs_cholesky transport 'transport = "my-transport";'

    MAKEFLAGS='' PKG_CONFIG_PATH='' make -s -C my-profiler install
    [[ -f $libdir/heddle/heddle-profiler-my-profiler.so ]] || fail "the profiler was not installed"
    new_plugin_runs_cholesky device 'devices = "my-device"; profilers = "my-profiler";'
    [[ $(grep -c '^"hd\..*,my-device0,' my-profiler.csv) == 10 ]] ||
        fail "the device did not run every task: $(<my-profiler.csv)"
}

machines_are_found_by_name() {
    "$heddle" sim "$(find "$moved" -name heft-paper.json)" --machine heft-paper >out ||
        fail "heddle sim: $(<out)"
    grep -q 'critical path 41.000 s' out || fail "heddle sim printed: $(<out)"
}

the_manual_is_installed() {
    local readme page
    readme=$(find "$moved" -name README.md)
    for page in "$SOURCE_DIR"/docs/*.{md,png}; do
        cmp "$page" "${readme%/*}/docs/${page##*/}" || fail "${page##*/} is not installed"
    done
    [[ $(find "$moved" -path '*/man1/heddle.1') ]] || fail "the man page is not installed"
    [[ $(find "$moved" -path '*/bash-completion/completions/heddle') ]] || fail "nor is the completion"
}

each_header_compiles_alone() {
    local flags header headers
    read -ra flags < <(flags_of --cflags heddle-ops)
    headers=$(find "$moved" -name '*.h' ! -path '*/examples/*' | sed -E 's|.*/([^/]+/[^/]+)$|\1|')
    grep -qx heddle/heddle.h <<<"$headers" || fail "heddle/heddle.h is not installed"
    for header in $headers; do
        echo "#include <$header>" >alone.c
        "${cc[@]}" -std=c11 "${strict[@]}" "${flags[@]}" -fsyntax-only alone.c
        "${cxx[@]}" -std=c++17 "${strict[@]}" "${flags[@]}" -fsyntax-only -x c++ alone.c
        cat alone.c >>together.c
    done
    # A field that was added in padding would not change the size that tells of it.
    "${cc[@]}" -std=c11 -Wpadded "${flags[@]}" -fsyntax-only together.c 2>log
    grep 'to alignment boundary' log && fail "those structs end in padding"
    return 0
}

exports_of() {
    nm --dynamic --defined-only --with-symbol-versions "$1" | awk '$2 != "A" { print $3 }'
}

only_the_interface_is_exported() {
    exports_of "$libdir/libheddle.so" >exports
    grep -q '^hd_open@' exports || fail "libheddle does not export hd_open"
    grep -vE '^hd_[a-z0-9_]+@@?HEDDLE_[0-9.]+$' exports && fail "libheddle exports those"
    exports_of "$libdir/libheddle-ops.so" >exports
    grep -q '^hd_ops_create@' exports || fail "libheddle-ops does not export hd_ops_create"
    grep -vE '^hd_[a-z0-9_]+@@?HEDDLE_OPS_[0-9.]+$' exports && fail "libheddle-ops exports those"
    for plugin in "$libdir"/heddle/*.so; do
        [[ $(exports_of "$plugin") == heddle_plugin ]] ||
            fail "$plugin exports: $(exports_of "$plugin")"
        readelf --dynamic --dyn-syms --wide "$plugin" >dynamic
        grep -E 'NEEDED.*libheddle| UND hd_' dynamic && fail "$plugin uses libheddle"
    done
    return 0
}

uninstall() {
    MAKEFLAGS='' make -s -C "$BUILD_DIR" uninstall DESTDIR="$moved" >log 2>&1 ||
        fail "make uninstall: $(<log)"
}

uninstalling_leaves_only_what_is_not_heddles() {
    local foreign=$libdir/heddle/heddle-profiler-my-profiler.so left
    uninstall
    left=$(find "$moved" ! -type d)
    [[ $left == "$foreign" ]] || fail "make uninstall left: $left"
    rm "$foreign"
    uninstall
    left=$(find "$moved" -name 'heddle*' -empty -o -name docs -o -name examples -o -name machines -o -name config)
    [[ -z $left ]] || fail "make uninstall left the folders: $left"
}

runs_from_the_moved_files_alone
programs_and_plugins_build_through_pkg_config
a_cxx_program_submits_tasks
the_installed_sources_compile
the_manuals_operator_code_builds
the_manuals_cmake_project_builds
machines_are_found_by_name
the_manual_is_installed
each_header_compiles_alone
only_the_interface_is_exported
new_plugins_work_with_nothing_rebuilt
uninstalling_leaves_only_what_is_not_heddles
