#!/bin/bash
# Data-parallel training and DiLoCo, against an independent calculation, and resumed.
# shellcheck source=tests/ranks/common.sh
. "$SOURCE_DIR/tests/ranks/common.sh"
# shellcheck source=tests/train/common.bash
. "$SOURCE_DIR/tests/train/common.bash"

# Five sequences split unevenly. The calculation is that of one rank with the whole batch.
agrees_with_plain on_ranks 2
agrees_with_plain on_ranks 4 -- --eager --recompute
has run.json '"ranks": 4'
[ "$(wc -l <run.json)" -eq 1 ] || fail "several ranks printed"

agrees_with_plain on_ranks 3 -- --local-steps 3

resumes_exactly on_ranks 2
exits 0 heddle run train text --checkpoint parts.state --steps 9

# It stops in the middle of a round.
resumes_exactly on_ranks 3 -- --local-steps 3
refuses 'DiLoCo keeps a state for each rank, and it has 3, not 1' run train text \
    --checkpoint parts.state
