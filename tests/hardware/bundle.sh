#!/bin/bash
# bundle.sh STAGE BINDIR LIBDIR ARCHIVE PROGRAM...: packs what was installed under STAGE, the programs, and
# every library that they need but the C library's own.
set -euo pipefail
stage=$1 bindir=$1$2 libdir=$1$3 archive=$4
shift 4
name=$(basename "$archive" .tar.gz)
root=$stage/$name
mkdir -p "$root/bin" "$root/lib"
cp "$bindir/heddle" "$@" "$root/bin"
cp -a "$libdir"/libheddle*.so* "$libdir/heddle" "$root/lib"
cp "$(dirname "$0")/run" "$(dirname "$0")/../../LICENSE" "$root"
# A transport must be built against the site's own MPI.
find "$root" \( -name '*.la' -o -name 'heddle-transport-mpi.*' \) -delete

add_libraries_of() {
    local needed path
    for needed in $(readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
        case $needed in
        libc.so* | libm.so* | libdl.so* | libpthread.so* | librt.so* | ld-* | libgcc_s.so*) continue ;;
        libcu* | libnv*) continue ;; # the toolkit's, for one example
        esac
        [[ ! -e $root/lib/$needed ]] || continue
        path=$(${CC:-cc} -print-file-name="$needed")
        [[ $path == /* ]] || {
            echo "bundle.sh: cannot find $needed, which $1 needs; add its folder to LIBRARY_PATH" >&2
            exit 1
        }
        cp -L "$path" "$root/lib/$needed"
        add_libraries_of "$path"
    done
}

mapfile -t binaries < <(find "$root/bin" "$root/lib" -type f ! -name '*.conf')
for binary in "${binaries[@]}"; do
    add_libraries_of "$binary"
done
strip --strip-debug "${binaries[@]}"
tar -C "$stage" -czf "$archive" "$name"
