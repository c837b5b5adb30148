#!/bin/sh
# Usage: embed.sh FILE...
# Prints C that has each file as a string, called template_ and the file's name without its suffix.
set -eu

for file; do
    name=${file##*/}
    printf 'const unsigned char template_%s[] = {\n' "${name%.*}"
    od -A n -v -t u1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    printf '0};\n'
done
