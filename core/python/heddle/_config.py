"""Opens a runtime from a configuration and overrides."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._errors import ConfigError, check, last_error
from ._native import NULL, ffi, lib, to_c

Names = str | Iterable[str] | None
Setting = str | int | float | bool | os.PathLike[str]


def overrides(choices: Mapping[str, Names], settings: Mapping[str, Setting]) -> Iterator[str]:
    for key, names in choices.items():
        if names is not None:
            yield f"{key}={names if isinstance(names, str) else ','.join(names)}"
    for key, value in settings.items():
        if "." not in key:
            raise ConfigError(f'`set` takes "runtime.OPTION" or "PLUGIN.OPTION", not "{key}"')
        text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        yield f"{key}={text.lower() if isinstance(value, bool) else text}"


def open_runtime(path: str | os.PathLike[str] | None, words: Iterable[str]) -> Any:
    text = shlex.join(words)
    loaded, opened = ffi.new("hd_config **"), ffi.new("hd_runtime **")
    if lib.hd_config_load(NULL if path is None else to_c(os.fspath(path)), loaded):
        raise ConfigError(*last_error().args)
    with ffi.gc(loaded[0], lib.hd_config_free) as config:
        if text:  # those of `heddle run` go on top again, as they do for any program
            text += " " + os.environ.get("HEDDLE_OVERRIDES", "")
            check(lib.hd_config_override(config, to_c(text)))
        check(lib.hd_open_with(config, opened))
    return opened[0]
