"""Turns the output of `make --dry-run`, on stdin, into compile_commands.json, on stdout.

The arguments are make's folder and the word that it was given for CC. A file that several programs
share is listed once for each set of macros, since clang-tidy would lint it once for each entry.
"""

import json
import os
import re
import shlex
import sys


def main() -> None:
    folder, compiler = sys.argv[1:]
    command = re.compile(rf"\b{compiler} (.*) -c -o \S+ (?:`.*`(\S+)|(\S+))$")
    root = os.getcwd()
    entries = {}
    for found in filter(None, map(command.search, sys.stdin)):
        file = os.path.join(root, found[2]) if found[2] else os.path.join(folder, found[3])
        file, flags = os.path.normpath(file), shlex.split(found[1])
        if "-DSIMD_NEON" in flags:
            flags.append("--target=aarch64-linux-gnu")
        macros = frozenset(flag for flag in flags if flag.startswith("-D"))
        entries[file, macros] = {
            "directory": folder,
            "file": file,
            "arguments": ["cc", *flags, file],
        }
    if not entries:
        sys.exit("compile_commands.py: make printed no compiler command")
    json.dump(list(entries.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main()
