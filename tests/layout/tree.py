"""Checks the sources and the build's rules. It needs no build."""

import posixpath
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import parts
from makefile import Makefile, Product

C_LIKE = (".c", ".h", ".hdk", ".cu", ".metal")
CODE = (*C_LIKE, ".cc", ".cpp", ".hpp", ".def", ".py", ".pyi", ".sh", ".bash", ".js", ".css", ".am")
# Portable source is included by way of these macros.
INCLUDE = re.compile(
    r'^[ \t]*#[ \t]*(?:include|define (?:HD_PORTABLE_(?:FILE|HEAD)|TYPE_FILE))[ \t]*([<"])(.+?)[>"]',
    re.MULTILINE,
)
PUBLIC_FOLDERS = ["plugin-api", "core/include", "kernels/include"]
SHIPPED = "(bin|example)_PROGRAMS|(lib|plugin|noinst)_LTLIBRARIES"


def tracked_files(root: Path) -> set[str]:
    if not (root / ".git").exists():
        return set()
    command = ["git", "-c", f"safe.directory={root}", "-C", str(root), "ls-files", "-z"]
    names = subprocess.check_output(command, text=True).split("\0")
    return {name for name in names if (root / name).is_file()}


def owner(product: Product) -> parts.Member | None:
    """The part of its first source."""
    return parts.member(product.sources[0]) if product.sources else None


class Tree:
    def __init__(self, makefile: Makefile) -> None:
        self.root = makefile.root
        self.files = makefile.distributed() | tracked_files(self.root)
        self.products = {product.name: product for product in makefile.products(SHIPPED)}
        self.installed_headers = makefile.words(r"(?!noinst_)\w+_HEADERS")
        self.search: defaultdict[str, list[str]] = defaultdict(list)
        for product in self.products.values():
            if user := owner(product):
                self.search[user.home] += product.include_folders

    def violations(self) -> Iterator[str]:
        for entry in sorted({file.split("/")[0] for file in self.files}):
            if entry not in parts.TOP_LEVEL and not entry.startswith("."):
                yield f"{entry} does not belong at the top level"
        for header in self.installed_headers:
            if not header.startswith(parts.INSTALLED):
                yield f"{header} is installed, but lies outside the folders of installed headers"
        for file in sorted(self.files):
            if file.endswith(CODE):
                yield from self._check_file(file)
        for product in self.products.values():
            yield from self._check_product(product)

    def _check_file(self, file: str) -> Iterator[str]:
        text = (self.root / file).read_text(errors="replace")
        if text.count("\n") > parts.MOST_LINES:
            yield f"{file} has more than {parts.MOST_LINES} lines"
        if not file.endswith(C_LIKE) or file.startswith("tests/"):
            return
        if not (user := parts.member(file)):
            yield f"{file} belongs to no part"
            return
        for include in INCLUDE.finditer(text):
            header = include[2]
            found = self._resolve(user, header, quoted=include[1] == '"')
            library = parts.library_of_header(header)
            if not (user.may_use(found) if found else user.may_use_library(library)):
                line = text.count("\n", 0, include.start()) + 1
                yield f"{file}:{line} may not include {found or header}"

    def _resolve(self, user: parts.Member, header: str, quoted: bool) -> str | None:
        """None for a header from outside the project."""
        own = [posixpath.dirname(user.path)] if quoted else []
        for folder in dict.fromkeys([*own, *self.search[user.home], *PUBLIC_FOLDERS]):
            path = posixpath.normpath(f"{folder}/{header}")
            if path in self.files:
                return path
        return None

    def _check_product(self, product: Product) -> Iterator[str]:
        if not (user := owner(product)):
            yield f"{product.name} is built from no part"
            return
        for source in product.sources:
            if not source.startswith(user.home):
                yield f"{product.name} may not compile {source}"
        for folder in dict.fromkeys(product.include_folders):
            # Two folders are named by their parents, as in "common/text.h".
            within = {"plugin-api": parts.PLUGIN_API, "plugins": "plugins/common/"}
            reach = within.get(folder, folder + "/")
            if not user.may_use(reach) and not user.is_excused("-I" + folder):
                yield f"{product.name} may not search {folder} for headers"
        for word in product.links:
            if not self._may_link(user, word):
                yield f"{product.name} may not link {word}"

    def _may_link(self, user: parts.Member, word: str) -> bool:
        if word.startswith("-l"):
            return user.may_use_library(parts.library_of_file("lib" + word[2:]))
        if not word.endswith(".la"):
            return True
        if word.removesuffix(".la") in parts.OWN_LIBRARIES:
            return user.may_use_library(word.removesuffix(".la"))
        maker = owner(self.products[word]) if word in self.products else None
        return user.is_excused(word) or (maker is not None and user.may_use(maker.home))
