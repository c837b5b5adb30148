# shellcheck shell=bash
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

# shellcheck disable=SC2034 # for the scripts that source this
pages=("$SOURCE_DIR/README.md" "$SOURCE_DIR"/docs/*.md)

compile() {
    local cc
    read -ra cc <<<"$CC"
    [[ ${SANITIZER:-no} == no ]] || cc+=("-fsanitize=$SANITIZER")
    "${cc[@]}" -std=c11 -Wall -Wextra -Werror -I. \
        -I"$SOURCE_DIR"/{core/include,kernels/include,plugin-api} "$@"
}

# cut_blocks LANGUAGE: writes each block in that language to PAGE-LINE.LANGUAGE.
cut_blocks() {
    awk -v language="$1" '
        /^```/ {
            if (file) close(file)
            page = FILENAME
            gsub(/.*\/|\.md$/, "", page)
            file = $0 == "```" language ? page "-" FNR + 1 "." language : ""
            next
        }
        file { print >file }' "${pages[@]}"
}
