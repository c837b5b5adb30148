"""The build backend: Hatchling, with the C parts built first.

Config settings:
    build-dir       a configured build folder to use, in place of a temporary one
    configure-args  options for `configure`, where there is no build-dir
"""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Any, NoReturn

import hatchling.build

import heddle_extension
import heddle_prefix

SETTINGS = {"build-dir", "configure-args"}


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = config_settings or {}
    for unknown in settings.keys() - SETTINGS:
        raise SystemExit(f"there is no setting {unknown}; there are {', '.join(sorted(SETTINGS))}")
    with tempfile.TemporaryDirectory(prefix="heddle-wheel-") as name:
        work = Path(name)
        if "build-dir" in settings:
            build = Path(settings["build-dir"])
        else:
            build = work / "build"
            heddle_prefix.configure(build, shlex.split(settings.get("configure-args", "")))
        package = work / "heddle"
        prefix = heddle_prefix.install(build, work / "installed", package / "prefix")
        heddle_extension.build(prefix, work, package)
        os.environ["HEDDLE_BUILT_FILES"] = str(package)  # a hook has no other way to be told
        return hatchling.build.build_wheel(wheel_directory, None, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> NoReturn:
    raise SystemExit("the source distribution is the tarball of `make dist`; build only a wheel")
