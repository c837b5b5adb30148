#!/bin/bash
# Matrices whose determinants are known, however they are spelt, tiled and scheduled.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

order=45
# Writes i * j * min(i, j), which is dense and has the determinant (order!)^2.
write_matrix() {
    awk -v n=$order -v format="$1" -v field="$2" -v symmetry="$3" 'BEGIN {
        print "%%MatrixMarket matrix", format, field, symmetry
        print "% a comment"
        if (format == "array") print n, n
        else print n, n, (symmetry == "general" ? n * n : n * (n + 1) / 2)
        for (j = 1; j <= n; j++)
            for (i = (symmetry == "general" ? 1 : j); i <= n; i++) {
                if (format != "array") printf "%d %d ", i, j
                printf (field == "real" ? "%.6e\n" : "%d\n"), i * j * (i < j ? i : j)
            }
    }'
}
logdet=$(awk -v n=$order 'BEGIN { for (i = 1; i <= n; i++) s += 2 * log(i); printf "%.17g", s }')

for format in coordinate array; do
    for field in real integer; do
        for symmetry in symmetric general; do
            write_matrix $format $field $symmetry >"$format-$field-$symmetry.mtx"
            expect_logdet "$logdet" cholesky "$format-$field-$symmetry.mtx" --tile 16
        done
    done
done

sample=coordinate-real-symmetric.mtx
for scheduler in ws fifo debug; do
    run=("$BUILD_DIR/heddle" run --scheduler "$scheduler" --set cpu.workers=3 cholesky)
    expect_logdet "$logdet" "${run[@]}" $sample --tile 4
    expect_logdet "$(covariance_logdet 500)" "${run[@]}" --size 500 --tile 75
done
for tile in 1 44 45 18446744073709551615; do
    expect_logdet "$logdet" cholesky $sample --tile $tile
done
expect_logdet 0 cholesky --size 1
expect_logdet "$(covariance_logdet 1000)" cholesky --size 1000

# respelt COMMAND...: the sample, passed through that filter, gives the same answer.
respelt() {
    "$@" <$sample >respelt.mtx
    cmp -s $sample respelt.mtx && fail "'$*' changed nothing"
    expect_logdet "$logdet" cholesky respelt.mtx
}
# shellcheck disable=SC2016 # these are awk's variables
{
    respelt awk 'NR == 1 { printf "\357\273\277" } { print }'
    respelt awk '{ printf "%s\r\n", $0 }'
    respelt tr '\n' '\r'
    respelt awk '{ print " "; print; print "" }'
    respelt tr '[:lower:]' '[:upper:]'
    respelt awk '{ printf "%s%s", (NR > 1 ? "\n" : ""), $0 }'
    respelt sed 's/e+/D+/'
    respelt tr ' ' '\t'
    respelt awk 'NR > 3 { print $2, $1, $3, "% the upper triangle"; next } { print }'
    respelt awk 'NR == 2 { for (i = 0; i < 1000; i++) printf "%% long" } { print }'
}
expect_logdet "$logdet" cholesky - <$sample

printf '%%%%MatrixMarket matrix array real symmetric\n2 2\n4e300\n1\n1e-300\n' >scaled.mtx
expect_logdet 1.0986122886681098 cholesky scaled.mtx

json=$(cholesky --size 64 --json)
[[ $(json_number n "$json") == 64 ]] || fail "the order is wrong in $json"
for key in seconds gflops residual; do
    [[ -n $(json_number $key "$json") ]] || fail "no $key in $json"
done
cholesky --size 64 >table
for label in order time GFLOP/s residual log-determinant; do
    grep -qE "^$label +-?[0-9]" table || fail "no $label in $(<table)"
done
cholesky --help >help
grep -q -- '--tile N' help || fail "--help does not list the options"
