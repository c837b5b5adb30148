#!/bin/bash
# `make freeze`: keeps what a user of this version may have made, for later versions to be tested on.
# shellcheck source=tests/releases/common.bash
. "$SOURCE_DIR/tests/releases/common.bash"

version=${1:?the version} python=${2:?a Python that has the package}
target=$SOURCE_DIR/tests/releases/frozen/$version
[[ ! -e $target ]] || fail "$version is frozen already: raise the version in configure.ac"
export XDG_CACHE_HOME=$PWD/cache

# keep_program NAME: its source comes on standard input.
keep_program() {
    cat >"release/programs/$1.c"
    compile -Irelease/programs "release/programs/$1.c" -o program -L"$BUILD_DIR/.libs" -lheddle-ops -lheddle -lm \
        -Wl,-rpath,"$BUILD_DIR/.libs"
    ./program >"release/programs/$1.txt"
}

keep_code() {
    local name
    cp -R "$SOURCE_DIR"/{core,kernels}/include/heddle "$SOURCE_DIR/plugin-api/heddle-plugin" release/include
    for name in device profiler scheduler transport; do
        heddle new $name frozen-$name >out
        cp frozen-$name/frozen-$name.c release/plugins
    done
    keep_program first <"$SOURCE_DIR/examples/first.c"
    listing docs/tensors.md 1 | keep_program product
    listing docs/autodiff.md 1 | keep_program fit
    cp "$SOURCE_DIR"/tests/dialect/{samples,wide}.hdk release/programs
    keep_program dialect <"$SOURCE_DIR/tests/releases/dialect.c"
    for name in libheddle libheddle-ops; do
        describe_library $name >release/$name.abi
    done
}

# Every option of the plugins that can run anywhere is written out.
keep_configuration() {
    heddle run --scheduler debug --set debug.order=reverse --device cpu --device ascend-sim \
        --profiler stats --profiler trace --profiler graph --profiler record --set cpu.workers=3 \
        --set 'ascend-sim.memory_limit=1.5 GB' --set runtime.window=0x200 --set runtime.spin=20us \
        "$BUILD_DIR/heddle" config | sed -E '/^ *#/d; s/ +#.*//' >heddle.conf
    read_configuration heddle.conf >heddle.conf.values
}

keep_checkpoint() {
    local recipe=(--layers 1 --width 8 --heads 2 --context 16 --batch 2 --rate 0.05 --warmup 2)
    head -n 5 "$SOURCE_DIR/LICENSE" >text.txt
    losses_to 4 "${recipe[@]}" --checkpoint train.state >"$scratch/out"
    cp train.state "$scratch"
    losses_to 8 --checkpoint "$scratch/train.state" >train.losses
}

keep_files() {
    keep_configuration
    keep_checkpoint
    heddle run --scheduler heft --device cpu --device ascend-sim --profiler record --set record.output=run.record \
        cholesky --size 256 --tile 32 >"$scratch/out"
    read_record >run.record.values
    cp "$XDG_CACHE_HOME/heddle/estimates" .
    cp "$SOURCE_DIR/config/heft-paper.json" workflow.json
    cp "$SOURCE_DIR/config/machines/heft-paper.conf" machine.conf
    read_workflow >workflow.json.values
}

mkdir -p release/{include,plugins,programs,files} "${target%/*}"
keep_code
cp "$SOURCE_DIR/docs/python.md" release/
"$python" -B "$SOURCE_DIR/tests/python/signatures.py" >release/python-names.txt
(cd release/files && keep_files)
cp release/files/run.record .
list_names | sort -u >release/names.txt
(cd release && find . -type f | sort | xargs sha256sum >../SHA256SUMS)
mv SHA256SUMS release/
cp -R release "$target"
echo "Commit $target."
