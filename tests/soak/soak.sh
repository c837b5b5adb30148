#!/bin/bash
# soak.sh [SECONDS [SEED]]
set -euo pipefail

# glibc counts the free blocks that each thread keeps as live, and those take minutes to level off.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0
"$BUILD_DIR/tests/soak/soak" "$@" 2>&1 | grep --line-buffered -v '^heddle: warning: device .* was lost: '
