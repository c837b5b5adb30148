#!/bin/bash
# The man page says what the command does.
# shellcheck source=tests/shell/common.bash
. "$SOURCE_DIR/tests/shell/common.bash"
page=$SOURCE_DIR/core/cli/heddle.1

section_of() {
    awk -v name="$1" '/^\.S[hs] / { inside = $2 == "heddle" && $3 == name } inside' "$page"
}

# Text with no case, markup or punctuation.
bare() {
    sed -E 's/^\.Ss//; s/(^\.| )(Ar|Op|Oo|Oc)\b//g; s/ (Ar)\b//g' | tr -d '\n .,[]' | tr '[:upper:]' '[:lower:]'
}

commands_and_options_are_those_of_the_help() {
    diff <(subcommands) <(awk '$1 == ".Ss" { print $3 }' "$page") || fail "the commands differ"
    local name default
    for name in $(subcommands); do
        heddle "$name" --help >help
        section_of "$name" >section
        [[ $(sed '/^\.Pp/,$d' section | bare) == "$(sed -n 2,4p help | bare)" ]] ||
            fail "the usage or the summary of $name differs"
        diff <(options_of "$name" | grep -v -e --help | tr '[:upper:]' '[:lower:]') \
            <(sed -n '/^\.It /{ s///; s/ , /, /; s/Fl /-/g; s/ Ar /=/; p; }' section) ||
            fail "the options of $name differ"
        while read -r default; do
            grep -qF -- "$default" section || fail "the page lacks '$default' under $name"
        done < <(grep -oE '\([0-9][^)]*\)|by default .*' help)
    done
}

variables_are_those_of_the_sources() {
    diff <(grep -rhoE --include='*.c' '"(HEDDLE|XDG)_[A-Z_]+"' "$SOURCE_DIR"/{core/{cli,runtime},kernels,plugins} |
        tr -d '"' | sort -u) <(grep -oE 'Ev (HEDDLE|XDG)_[A-Z_]+' "$page" | cut -c 4- | sort -u) ||
        fail "the environment variables differ"
}

examples_run() {
    sed -n '/^\.Bd/,/^\.Ed/{ /^\./!p; }' "$page" >examples
    MAKEFLAGS='' bash -ex examples >log 2>&1 || fail "an example failed: $(<log)"
    [[ -s gpu.html && -f mine/heddle-scheduler-mine.so ]] || fail "the examples made nothing"
}

markup_is_clean() {
    command -v mandoc >/dev/null || skip "the rest passed, but there is no mandoc to check the markup"
    # Its remarks on style depend on the other pages that are installed.
    mandoc -Tlint -Wwarning "$page" || fail "mandoc objects"
}

commands_and_options_are_those_of_the_help
variables_are_those_of_the_sources
examples_run
markup_is_clean
