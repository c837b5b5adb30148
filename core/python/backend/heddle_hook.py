"""Adds what the backend has built to Hatchling's wheel."""

import os
import re
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuiltFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
        build_data["tag"] = f"cp310-abi3-{platform}"
        build_data["pure_python"] = False
        build_data["force_include"][os.environ["HEDDLE_BUILT_FILES"]] = "heddle"
