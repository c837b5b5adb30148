#!/usr/bin/env python3
"""Starts the `heddle` command that the package carries, without importing the package."""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("heddle")
if package is None or package.origin is None:
    sys.exit("heddle: the Python package heddle-runtime is not installed")
program = os.path.join(os.path.dirname(package.origin), "prefix", "bin", "heddle")
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])
