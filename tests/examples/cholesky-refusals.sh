#!/bin/bash
# Bad usage, bad input and wrong results: each has its exit status, and a message with the place.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

# refused BANNER BODY MESSAGE, where | in BODY ends a line.
refused() {
    printf '%%%%MatrixMarket matrix %s\n%s' "$1" "${2//|/$'\n'}" >m.mtx
    ends_with 2 "m.mtx:$3" cholesky m.mtx --tile 2
}

symmetric='coordinate real symmetric'
general='coordinate real general'

refused 'coordinate complex symmetric' '1 1 1|1 1 1 0|' '1: the field is "complex"'
refused 'coordinate pattern symmetric' '1 1 1|1 1|' '1: the field is "pattern"'
refused 'coordinate real skew-symmetric' '1 1 0|' '1: the symmetry is "skew-symmetric"'
refused 'sparse real general' '1 1 0|' '1: the format is "sparse"'
refused 'coordinate real' '1 1 0|' '1: expected a Matrix Market banner'

refused "$general" '% nothing else|' '2: the file is truncated'
refused "$general" '2 2|' '2: expected the size line'
refused "$general" '2 3 0|' '2: the matrix is not square: it is 2 by 3'
refused "$general" '0 0 0|' '2: the matrix has no rows'
refused "$general" '-2 -2 0|' '2: "-2" is not a possible size'
refused "$general" '9000000 9000000 1|1 1 1|' '2: a matrix of order 9000000 is too large for memory'
refused 'array real general' '4294967296 4294967296|' '2: a matrix of order 4294967296 is too large'

refused "$symmetric" '2 2 3|1 1 4|2 1 1|' '4: the file is truncated: it ends after 2 of 3 entries'
refused "$symmetric" '2 2 2|1 1 4|2 2' '4: the file is truncated: it ends after 1 of 2 entries'
refused "$symmetric" '2 2 99999999999999|1 1 4|' '2: a matrix of order 2 has at most 4 entries, not 9'
refused 'array real symmetric' '2 2|4|1|' '4: the file is truncated: it ends after 2 of 3'
refused "$symmetric" '1 1 1|1 1 4|1 1 5|' '4: there are more entries than the 1'
refused 'array real symmetric' '2 2|4|1|1|4|' '6: there are more entries than the 3'
refused "$symmetric" '2 2 2|3 1 4|2 2 1|' '3: row index "3" is not in the range 1 to 2'
refused "$symmetric" '2 2 2|1 0 4|2 2 1|' '3: column index "0" is not in the range 1 to 2'
refused "$symmetric" '2 2 2|1 1 4 0|2 2 1|' '3: expected "ROW COLUMN VALUE"'
refused "$general" '2 2 3|1 1 4|2 2 1|1 1 4|' '5: entry (1, 1) duplicates line 3'
refused "$symmetric" '2 2 4|1 1 4|2 1 1|1 2 1|2 2 4|' '5: entry (1, 2) duplicates line 4; a file'

for value in nan -Inf 1e999; do
    refused "$symmetric" "1 1 1|1 1 $value|" "3: \"$value\" is not a finite number"
done
for value in 4,5 4e 0x4; do
    refused "$symmetric" "1 1 1|1 1 $value|" "3: \"$value\" is not a number"
done
refused 'coordinate integer general' '1 1 1|1 1 4.5|' '3: "4.5" is not an integer'
refused "$symmetric" "1 1 1|1 1 $(printf '%02000d' 1)|" '3: the line is longer than 1024'
printf '%%%01048576d' 1 >m.mtx
ends_with 2 'm.mtx:1: the line is longer than 1048576' cholesky m.mtx

unsymmetric='the matrix is not symmetric: entry'
refused "$general" '2 2 4|1 1 4|2 1 1|1 2 2|2 2 4|' "5: $unsymmetric (1, 2) is 2, but (2, 1) is 1"
refused "$general" '2 2 3|1 1 4|2 1 1|2 2 4|' "4: $unsymmetric (2, 1) is 1, but (1, 2) is 0"
refused "$general" '2 2 3|1 1 4|1 2 1|2 2 4|' "4: $unsymmetric (1, 2) is 1, but (2, 1) is 0"
refused 'array real general' '2 2|4|1|2|4|' "5: $unsymmetric (1, 2) is 2, but (2, 1) is 1"

indefinite=' the matrix is not positive definite:'
refused "$symmetric" '2 2 1|1 1 4|' "$indefinite diagonal entry (2, 2) is 0"
refused "$symmetric" '5 5 6|1 1 1|2 2 1|3 3 1|4 4 1|5 5 1|4 1 2|' "$indefinite the pivot of row 4"
refused 'array real symmetric' '3 3|1e-300|0|1e300|1|0|1|' "$indefinite the pivot of row 3"
{
    printf '%%%%MatrixMarket matrix %s\n100 100 101\n90 2 2\n' "$symmetric"
    for i in {1..100}; do echo "$i $i 1"; done
} >m.mtx
ends_with 2 "m.mtx:$indefinite the pivot of row 90" cholesky m.mtx

: >empty.mtx
ends_with 2 'empty.mtx: the file is empty' cholesky empty.mtx
ends_with 2 'absent.mtx: cannot open the file: No such file' cholesky absent.mtx
ends_with 2 '.: cannot read the file: Is a directory' cholesky .
gzip m.mtx
ends_with 2 'm.mtx.gz:1: the file is compressed' cholesky m.mtx.gz
printf '\377\376%%\0%%\0' >wide.mtx
ends_with 2 'wide.mtx:1: the file is UTF-16' cholesky wide.mtx

ends_with 2 '--size: "0" is not a positive' cholesky --size 0
ends_with 2 '--tile: "4k" is not a positive' cholesky --tile 4k
ends_with 2 '--size: a matrix of order 18446744073709551615 is too large' \
    cholesky --size 18446744073709551615
ends_with 2 'frobnicate' cholesky --frobnicate
ends_with 2 'not both' cholesky empty.mtx --size 4
ends_with 2 'expected one file' cholesky empty.mtx wide.mtx

# It is built only where there is a BLAS.
with_wrong_syrk=$BUILD_DIR/cholesky-with-wrong-syrk

# Sanitizers need more address space than any useful limit leaves.
if [[ ${SANITIZER:-no} == no && $(uname) == Linux ]]; then
    in_one_gib() { (ulimit -v 1048576 && OPENBLAS_NUM_THREADS=1 "$BUILD_DIR/heddle" run "$@"); }
    ends_with 2 'too large for memory' in_one_gib cholesky --size 12000
    [[ ! -x $with_wrong_syrk ]] || ends_with 2 'no workspace left for 8 workers' \
        in_one_gib --set cpu.workers=8 cholesky --size 9
fi

[[ ! -x $with_wrong_syrk ]] || ends_with 1 'the factor is wrong' "$with_wrong_syrk" --size 64 --tile 16
if [[ -w /dev/full ]]; then
    to_full_disk() { "$@" >/dev/full; }
    ends_with 1 'cannot write the results' to_full_disk cholesky --size 8
fi
