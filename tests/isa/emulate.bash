#!/bin/bash
# Runs the kernels of instruction sets that this processor may lack. `make check-isa` calls it with
# the lists of sources, and with TRIALS as the arguments of tests/operators/variants.
set -euo pipefail

read -ra trials <<<"${TRIALS---quick}"
flags=(-std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror "-I$SOURCE_DIR"/{plugin-api,kernels,core/cli/check,tests/isa})

skip() {
    echo "SKIP: $part $1"
    [[ -z ${NO_SKIPS:-} ]] || exit 1
    exit 0
}

need() {
    command -v "$1" >/dev/null || skip "needs $1 (on Debian, $2)"
}

# compile FOLDER SOURCES FLAGS
compile() {
    local source sources more
    read -ra sources <<<"$2"
    read -ra more <<<"$3"
    mkdir -p "$work/$1"
    for source in "${sources[@]}"; do
        [[ $source != *.c ]] ||
            "${compiler[@]}" "${flags[@]}" "${more[@]}" -c "$SOURCE_DIR/$source" -o "$work/$1/${source//\//-}.o"
    done
}

# link_programs CPU_SOURCES FLAGS LINKER_FLAG...
link_programs() {
    compile common "$1 $REFERENCE_SOURCES" "-O1 $2"
    compile variants "$VARIANTS_SOURCES tests/isa/portable_double.c" -O1
    compile gemm tests/isa/gemm.c -O1
    compile linear tests/operators/linear.c -O1
    compile best tests/isa/best.c -O1
    local program
    for program in variants gemm linear best; do
        "${compiler[@]}" "${@:3}" "$work"/{"$program",common,simd-*}/*.o -lm -o "$work/$program/run"
    done
}

# expect_set SET COMMAND...
expect_set() {
    local got
    got=$("${@:2}")
    [[ $got == "$1" ]] || {
        echo "FAIL: '${*:2}' chose $got, not $1"
        exit 1
    }
}

part_neon() {
    read -ra compiler <<<"${CROSS_CC:-aarch64-linux-gnu-gcc}"
    need "${compiler[0]}" 'gcc-aarch64-linux-gnu and libc6-dev-arm64-cross'
    need qemu-aarch64 qemu-user
    compile simd-base "$SIMD_SOURCES" "-O2 $NEON_FLAGS"
    compile simd-dot "$DOT_SIMD_SOURCES" "-O2 $NEON_DOT_FLAGS"
    link_programs "$CPU_SOURCES" '-DBUILT_NEON -DBUILT_NEON_DOT' -static
    expect_set neon qemu-aarch64 -cpu cortex-a53 "$work/best/run"
    expect_set neon-dot qemu-aarch64 -cpu cortex-a76 "$work/best/run"
    qemu-aarch64 -cpu cortex-a53 "$work/variants/run" neon "${trials[@]}"
    qemu-aarch64 -cpu cortex-a76 "$work/variants/run" neon-dot hd.gemm hd.linear "${trials[@]}"
    qemu-aarch64 -cpu cortex-a76 "$work/gemm/run" neon neon-dot
    qemu-aarch64 -cpu cortex-a76 "$work/linear/run"
}

part_avx512() {
    read -ra compiler <<<"$CC"
    [[ $(tests/isa/best) == avx* ]] || skip 'needs a processor with AVX2'
    "${compiler[@]}" -E -x c - <<<'#include <simde/x86/avx512/dpbusd.h>' >/dev/null 2>&1 ||
        skip 'needs SIMDe (on Debian, libsimde-dev)'
    local emulated="-Og -Wno-psabi $AVX2_FLAGS -DSIMD_INTRINSICS=\"emulated_avx512.h\""
    compile simd-base "$SIMD_SOURCES" "$emulated $AVX512_DEFINES"
    compile simd-bf16 "$BF16_SIMD_SOURCES" "$emulated $AVX512_BF16_DEFINES"
    link_programs "${CPU_SOURCES/kernels\/cpu\/processor.c/tests/isa/processor_double.c}" \
        '-DBUILT_AVX512 -DBUILT_AVX512_BF16'
    expect_set avx512-bf16 "$work/best/run"
    "$work/variants/run" avx512 "${trials[@]}"
    "$work/variants/run" avx512-bf16 hd.gemm bf16 "${trials[@]}"
    "$work/gemm/run" avx512 avx512-bf16
    "$work/linear/run"
}

# The real library, on processors where a stray AVX2 instruction would kill it.
part_old_x86() {
    [[ $(uname -sm) == 'Linux x86_64' && -z $SANITIZER ]] || skip 'needs a plain x86-64 Linux build'
    need qemu-x86_64 qemu-user
    local model chosen
    for model in Nehalem max,-avx2 max,-f16c max,-fma max,-xsave; do
        chosen=$(qemu-x86_64 -cpu "$model" tests/isa/best)
        [[ $chosen == blas || $chosen == portable ]] || {
            echo "FAIL: $model gets $chosen"
            exit 1
        }
    done
    XDG_CONFIG_HOME=$work ./libtool --mode=execute qemu-x86_64 -cpu Nehalem ./cholesky \
        --size 50 --tile 16 >/dev/null
}

part=$1
work=$PWD/tests/isa/emulated/$part
rm -rf "$work"
"part_${part//-/_}"
echo "PASS: $part, emulated"
