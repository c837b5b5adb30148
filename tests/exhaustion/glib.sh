#!/bin/bash
# glib aborts when memory is short, so outside core/runtime/config the library may call only those
# of its functions that allocate nothing. Nor may it allocate by a way that shortage.c does not see.
set -euo pipefail

harmless='^g_(ascii_(str(n?casecmp|tod|toull)|table|tolower)|get_real_time|getenv|path_is_absolute'
harmless+='|queue_(init|unlink|(pop|push)_(head|tail)_link)|str_(equal|hash|has_(prefix|suffix))'
harmless+='|strchomp|strcmp0|strlcat|strv_contains|unichar_validate|usleep'
harmless+='|utf8_(get_char_validated|skip))$'
unseen='^(__)?(aligned_alloc|v?asprintf|fopen|getline|memalign|open_memstream|reallocarray|strndup)(_chk)?$'

cd "$BUILD_DIR/core/runtime"
calls=$(find . -path ./config -prune -o -name 'libheddle_la-*.o' -exec nm -A -u {} +)
grep -q ' g_queue_unlink$' <<<"$calls" || {
    echo "found no objects of the library" >&2
    exit 1
}
awk -v harmless="$harmless" -v unseen="$unseen" '
    ($NF ~ /^g_/ && $NF !~ harmless) || $NF ~ unseen { print $1, "calls", $NF; found = 1 }
    END { exit found }' <<<"$calls"
