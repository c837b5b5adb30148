#!/bin/bash
# Under mpirun: the same answers and refusals as on one rank, said once, in less memory.
# shellcheck source=tests/ranks/common.sh
. "$SOURCE_DIR/tests/ranks/common.sh"
mpi_scratch=$scratch
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
trap 'rm -rf "$scratch" "$mpi_scratch"' EXIT

# Keeps the JSON in the file out too.
factor() {
    on_ranks "$1" cholesky "${@:2}" | tee out
    [[ $(wc -l <out) == 1 && $(<out) == *"\"ranks\": $1,"* ]] || fail "$1 ranks printed: $(<out)"
}

# A general array has every entry checked against its mirror, wherever that lies.
write_array() {
    awk -v wrong="$1" 'BEGIN {
        print "%%MatrixMarket matrix array real general\n10 10"
        for (j = 1; j <= 10; j++)
            for (i = 1; i <= 10; i++) print (i == 2 && j == 9 ? wrong : 0) + (i < j ? i : j) * 2
    }'
}
write_array 0 >array.mtx
expect_logdet 6.931471805599453 factor 3 array.mtx --tile 3
expect_logdet "$(covariance_logdet 5)" factor 2 --size 5 # one rank has no tile

# Beyond what a small matrix takes, a rank of four holds well under half of the triangle.
order=2560
expect_logdet "$(covariance_logdet 333)" factor 4 --size 333 --tile 40
small=$(json_number peak_memory_bytes "$(<out)")
if [[ $SANITIZER == no ]]; then
    expect_logdet "$(covariance_logdet $order)" factor 4 --size $order --tile 128
    large=$(json_number peak_memory_bytes "$(<out)")
    ((large - small < order * order * 4 * 2 / 3)) || fail "a rank grew from $small to $large bytes"
fi

if [[ -n ${HEDDLE_TEST_MATRICES:-} ]]; then
    for known in "${real_matrices[@]}"; do
        read -r name _ logdet <<<"$known"
        for count in 2 4; do
            expect_logdet "$logdet" factor $count "$HEDDLE_TEST_MATRICES/$name.mtx"
        done
    done
fi

# refused_by_all COUNT MESSAGE ARG...: each rank prints its status, so the launcher ends none.
refused_by_all() {
    # shellcheck disable=SC2016 # for the inner shell
    on_ranks "$1" sh -c '"$0" "$@"; echo $?' "$BUILD_DIR/cholesky" "${@:3}" >out 2>err
    [[ $(grep -cx 2 out) == "$1" && $(wc -l <out) -eq $1 ]] || fail "the statuses were: $(<out)"
    [[ $(grep -c . err) == 1 && $(<err) == *"$2"* ]] || fail "expected '$2', but got: $(<err)"
}

{
    printf '%%%%MatrixMarket matrix coordinate real symmetric\n100 100 101\n90 2 2\n'
    for i in {1..100}; do echo "$i $i 1"; done
} >indefinite.mtx
refused_by_all 4 'not positive definite: the pivot of row 90' indefinite.mtx --tile 16
write_array 1 >lopsided.mtx
refused_by_all 2 'lopsided.mtx:84: the matrix is not symmetric' lopsided.mtx --tile 1
refused_by_all 2 'standard input: it reaches only one rank' -
