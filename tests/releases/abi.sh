#!/bin/bash
# `make check-abi`: compares the libraries and the headers with those of each release. abidiff sees
# only what exported functions reach, so the plugins' tables and the constants come from the headers.
# shellcheck source=tests/releases/common.bash
. "$SOURCE_DIR/tests/releases/common.bash"

for tool in abidiff abidw clang; do
    command -v $tool >/dev/null || fail "this needs $tool"
done
present=(-I"$SOURCE_DIR"/{core/include,kernels/include,plugin-api})

# Each struct's fields, as "NAME OFFSET TYPE FIELD", and then "NAME sizeof SIZE".
list_layouts() {
    clang -fsyntax-only -Xclang -fdump-record-layouts-complete -Xclang -fdump-record-layouts-canonical \
        "$@" headers.c | sed -E 's/\((unnamed|anonymous)[^)]*\)/(unnamed)/g' | awk '
        /\| (struct|union) / { name = NF == 4 && $4 ~ /^hd_/ ? $4 : ""; next }
        !name || !/\|/ { next }
        /\| \[sizeof=/ { gsub(/[^0-9]/, "", $2); print name, "sizeof", $2; next }
        { $2 = $1; $1 = name; print }'
}

# The baselines leave out private types, and with them the parameters that are handles.
list_prototypes() {
    clang -fsyntax-only -Xclang -ast-dump "$@" headers.c |
        sed -nE "s/^.-(Function|Typedef)Decl .* (hd_[a-z0-9_]*[a-z0-9] '[^']*').*/\2/p"
}

# Names that end with _ are private.
list_identifiers() {
    clang -E -dD "$@" headers.c | grep -oE '\b(hd|HD)_[A-Za-z0-9_]*[A-Za-z0-9]\b' | sort -u
}

# Enumerators, the macros that are a number or a string, and those that make a flag of a number.
list_constants() {
    clang -E -dM "$@" headers.c | grep -E '^#define HD_[A-Z0-9_]+ ("[^" ]*"|[0-9A-Z_]+|\([0-9UL <]+\))$' |
        grep -vE ' HD_(ABI_MINOR|VERSION[A-Z_]*|[A-Z0-9_]*_) '
    {
        cat headers.c
        echo -e '#include <stdio.h>\nint main(void) {'
        {
            clang -E "$@" headers.c | sed 's/"[^"]*"//g' | grep -oE '\bHD_[A-Z0-9_]*[A-Z0-9]\b'
            clang -E -dM "$@" headers.c | sed -nE 's/^#define (HD_[A-Z0-9_]*[A-Z0-9]) \(.* (<<|-) [0-9]+\)$/\1/p'
            printf '%s\n' HD_{ADDS_TO,PROFILE_BIT}\({0,1}\)
        } | sort -u |
            sed 's/.*/printf("& = %lld\\n", (long long)&);/'
        echo '}'
    } | clang "$@" -x c - -o constants && ./constants
}

# The size of an hd_portable_element is an element's, and they lie in an array.
list_growing() {
    grep -v '^#' "$SOURCE_DIR/tests/releases/growing-structs.txt"
    awk '$2 == "0" && $NF == "size" && $1 != "hd_portable_element" { print $1 }' old.layouts
}

compare_headers() {
    local list
    (cd "$1/include" && printf '#include <%s>\n' ./*/*.h) >headers.c
    for list in layouts prototypes identifiers constants; do
        "list_$list" -I"$1/include" >"old.$list"
        "list_$list" "${present[@]}" >"new.$list"
    done
    keeps "the names of ${1##*/}" {old,new}.identifiers
    keeps "the functions and types of ${1##*/}" {old,new}.prototypes
    keeps "the constants of ${1##*/}" {old,new}.constants

    growing=$(list_growing | paste -sd '|')
    grep -vE "^($growing) sizeof | reserved[a-z_0-9]*$" old.layouts >fixed.layouts
    keeps "the structs of ${1##*/}" {fixed,new}.layouts
    # An older caller leaves padding uninitialised, so only a reserved field may get a meaning.
    awk 'NR == FNR { if ($2 == "sizeof") size[$1] = $3; else used[$1, $2]; next }
         $2 != "sizeof" && $1 in size && $2 < size[$1] + 0 && !(($1, $2) in used)' {old,new}.layouts >hidden
    [[ ! -s hidden ]] || fail "these fields lie in what was padding in ${1##*/}:"$'\n'"$(<hidden)"
}

# A program that needs a later function must be refused when it loads, which takes a later node.
keep_nodes_closed() {
    local symbols="s/.*<elf-symbol name='([^']*)' version='([^']*)'.*/\2 \1/p"
    awk 'NR == FNR { nodes[$1]; old[$0]; next } $1 in nodes && !($0 in old)' \
        <(sed -nE "$symbols" "$1") <(sed -nE "$symbols" present.abi) >added
    [[ ! -s added ]] || fail "these need a new node of the version script:"$'\n'"$(<added)"
}

# compare_headers has seen to the fields of the structs that grow.
compare_libraries() {
    local library
    printf '[suppress_type]\n name_regexp = ^(%s)$\n has_data_member_inserted_at = end\n' "$growing" >growth.suppr
    for library in libheddle libheddle-ops; do
        describe_library $library >present.abi
        grep -q "<class-decl name='hd_task' size" present.abi ||
            fail "$library has no description of its types: build it with -g"
        abidiff --no-added-syms --leaf-changes-only --no-default-suppression --suppressions growth.suppr \
            "$1/$library.abi" present.abi || fail "$library is not compatible with that of ${1##*/}"
        keep_nodes_closed "$1/$library.abi"
    done
}

for release in "${releases[@]}"; do
    compare_headers "$release"
    if [[ $(uname -sm) == 'Linux x86_64' ]]; then
        compare_libraries "$release"
    else
        echo "The libraries are left out, since their baselines are for Linux on x86-64."
    fi
    echo "The interfaces of ${release##*/} are kept."
done
