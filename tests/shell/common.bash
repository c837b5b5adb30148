# shellcheck shell=bash
# What the command says of itself, for comparing.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
mkdir bin
ln -s "$BUILD_DIR/heddle" bin/
PATH=$PWD/bin:$PATH

subcommands() {
    heddle --help | awk '/^$/ { inside = 0 } inside { print $1 } /^Commands:/ { inside = 1 }'
}

# options_of SUBCOMMAND: such as "-c, --config=FILE", one a line.
options_of() {
    heddle "$1" --help | awk -F '  +' '/^  -/ { print $2 }'
}
