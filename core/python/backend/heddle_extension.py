"""Builds the cffi module. Its declarations are taken from the installed headers, and the compiler
checks them against those, so they cannot drift."""

import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import cffi
from pycparser import CParser, c_ast, c_generator  # type: ignore[import-untyped]

from heddle_prefix import Prefix, run

SOURCE = Path(__file__).resolve().parents[1]
STANDARD_HEADERS = ("stdbool.h", "stddef.h", "stdint.h", "stdio.h", "string.h")
INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
STANDARD_TYPES = ("bool", "size_t", "ptrdiff_t", "uintptr_t", *INTEGERS)
CALLBACKS = """
extern "Python" {
    hd_status python_kernel(const hd_call *);
    bool python_interrupt_check(void *);
    hd_variable *python_model_part(hd_variable *, void *);
    hd_status python_forward(const hd_custom_call *);
    hd_status python_backward(const hd_custom_call *);
}
"""


def names_in_use() -> set[str]:
    """Leaving the other functions out halves the time to compile."""
    text = "".join(file.read_text(encoding="utf-8") for file in SOURCE.glob("heddle/*.py"))
    return set(re.findall(r'\blib(?:\.|, ")(\w+)', text))


def preprocess(prefix: Prefix, work: Path, *options: str) -> str:
    """With empty standard headers, since cffi knows their types and cannot parse them."""
    for name in STANDARD_HEADERS:
        (work / name).touch()
    flags = ["-E", "-P", "-nostdinc", "-U__GNUC__", f"-I{work}", f"-I{prefix.headers}", *options]
    return run([*prefix.compiler, *flags, SOURCE / "glue.h"], work)


def declarations(prefix: Prefix, work: Path) -> Iterator[str]:
    wanted = names_in_use()
    for macro in re.findall(r"^#define (HD_\w+) ", preprocess(prefix, work, "-dM"), re.MULTILINE):
        if macro in wanted:
            yield f"#define {macro} ..."
    known = "".join(f"typedef int {name};" for name in STANDARD_TYPES)
    nodes = CParser().parse(known + preprocess(prefix, work)).ext[len(STANDARD_TYPES) :]
    for node in nodes:
        declared = node.decl if isinstance(node, c_ast.FuncDef) else node
        if isinstance(declared, c_ast.Decl) and declared.name:
            if declared.name not in wanted:
                continue
            declared.storage, declared.funcspec = [], []
        yield c_generator.CGenerator().visit(declared) + ";"


def build(prefix: Prefix, work: Path, package: Path) -> None:
    ffi = cffi.FFI()
    ffi.cdef("\n".join(declarations(prefix, work)) + CALLBACKS)
    ffi.set_source("heddle._cffi", '#include "glue.h"')
    generated = work / "generated" / "module.c"
    generated.parent.mkdir()
    ffi.emit_c_code(str(generated))
    run_path = "$ORIGIN/" + os.path.relpath(prefix.libraries, package)
    words: list[str | Path] = [*prefix.compiler, "-shared", "-fPIC", "-O1", "-fvisibility=hidden"]
    words += ["-DPy_LIMITED_API=0x030A0000", "-I", sysconfig.get_path("include")]
    words += ["-I", SOURCE, "-I", prefix.headers, generated, SOURCE / "glue.c"]
    words += ["-L", prefix.libraries, "-lheddle-ops", "-lheddle", f"-Wl,-rpath,{run_path}"]
    run([*words, "-o", package / "_cffi.abi3.so"], generated.parent)
