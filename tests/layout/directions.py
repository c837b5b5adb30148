"""directions.py SOURCE_FOLDER [BUILD_FOLDER]: prints what breaks the rules of parts.py."""

import sys
from pathlib import Path

import binaries
from makefile import Makefile
from tree import Tree


def main(source: str, build: str | None = None) -> int:
    makefile = Makefile(Path(source).resolve())
    found = list(Tree(makefile).violations())
    if build:
        found += binaries.violations(makefile, Path(build).resolve())
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
