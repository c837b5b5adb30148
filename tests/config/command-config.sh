#!/bin/bash
# The command as a whole, and heddle config.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

exits 0 heddle --help
has out run info config
for command in run info config; do
    exits 0 heddle "$command" --help
    has out "heddle $command [OPTION...]"
    refuses "heddle $command --help" "$command" --nonsense
done
exits 0 heddle --version
grep -qE '^heddle [0-9]+\.[0-9]+\.[0-9]+$' out || fail "no version"
exits 0 heddle --version --json
has out '{ "version": "'
refuses Usage
refuses 'unknown command "rnu"' rnu
refuses 'unexpected argument "b"' config a b
refuses 'gone.conf: cannot read' config gone.conf

echo 'runtime = { widnow = 1; };' >bad.conf
refuses 'bad.conf:1: runtime has no option "widnow"; did you mean "window"' config --json bad.conf

install_double device double
cat >full.conf <<'END'
plugin_path = [ "plugins", "/nowhere" ];
devices = (
  { plugin = "double"; big = 4294967296; ratio = 0.1; memory = "8 GiB";
    label = "a\\b \"c\" \x0A\xFF"; },
  { plugin = "gone"; optional = true; level = 2.5; }
);
END
export HEDDLE_OVERRIDES='runtime.window=9 gone.depth=3'
exits 0 heddle config full.conf
has out "\"$PWD/plugins\", # full.conf:1" 'big = 4294967296; # full.conf:3' 'ratio = 0.1;' \
    'label = "a\\b \"c\" \x0A\xFF"; # full.conf:4' 'count = 4; # default' \
    'window = 9; # override' 'level = 2.5;' 'depth = 3;' '# skipped: no device is called "gone"'
reads_back full.conf
exits 0 heddle config full.conf --json
has out '"memory": { "value": 8589934592, "origin": "full.conf:3" }' \
    '"window": { "value": 9, "origin": "override" }' '"optional": true, "skipped": "no device' \
    '"profilers": []'

to_full_disk() {
    heddle "$@" >/dev/full
}
if [ -w /dev/full ]; then
    exits 1 to_full_disk config full.conf
    has err 'cannot write the output'
fi
