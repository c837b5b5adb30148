#!/bin/sh
# Usage: relative-path.sh FROM TO
# Prints the way from one absolute folder to another. Neither need exist.
set -eu

tidy() {
    printf '%s/\n' "$1" | sed -e 's|//*|/|g' -e ':again' -e 's|/\./|/|' -e 't again' \
        -e 's|/[^/]*/\.\./|/|' -e 't again'
}

from=$(tidy "$1")
to=$(tidy "$2")
way=./
while [ "${to#"$from"}" = "$to" ] && [ "${from%/*/}" != "$from" ]; do
    from=${from%/*/}/
    way=$way../
done
way=$way${to#"$from"}
way=${way%/}
printf '%s\n' "${way#./}"
