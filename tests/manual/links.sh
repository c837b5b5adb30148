#!/bin/bash
# Each link within the README and the manual leads somewhere, and the README leads to each page.
# shellcheck source=tests/manual/common.bash
. "$SOURCE_DIR/tests/manual/common.bash"

prose() {
    awk '/^```/ { inside = !inside; next } !inside' "$1"
}

anchors() {
    prose "$1" | sed -nE 's/^#+ +//p' | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

broken=0
for page in "${pages[@]}"; do
    while IFS='#' read -r file anchor; do
        target=${file:+${page%/*}/$file}
        target=${target:-$page}
        [[ -e $target ]] && { [[ -z $anchor ]] || grep -qxF -- "$anchor" <(anchors "$target"); } && continue
        echo "${page##*/}: the link to $file${anchor:+#$anchor} is broken" >&2
        broken=$((broken + 1))
    done < <(prose "$page" | grep -oE '\]\([^)]+\)' | sed -E 's/^..|.$//g' | grep -v '://' | sort -u)
    [[ $page == */README.md ]] || grep -qF "(docs/${page##*/}" "$SOURCE_DIR/README.md" ||
        fail "the README has no link to ${page##*/}"
done
((broken == 0))
