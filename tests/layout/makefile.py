"""Reads Makefile.am and all that it includes, taking every side of every conditional."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Product:
    """A library, a plugin or a program."""

    name: str
    sources: list[str]
    include_folders: list[str]
    links: list[str]


class Makefile:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[str] = []
        self.variables: defaultdict[str, str] = defaultdict(str, srcdir=".", top_srcdir=".")
        self.variables.update(abs_srcdir=".", abs_top_srcdir=".")
        self._read("Makefile.am")

    def _read(self, path: str) -> None:
        self.files.append(path)
        for line in (self.root / path).read_text().replace("\\\n", " ").splitlines():
            if included := re.fullmatch(r"include (\S+)", line):
                self._read(included[1])
            elif assignment := re.fullmatch(r"(\w+) *\+?=(.*)", line):
                self.variables[assignment[1]] += " " + assignment[2]

    def _expand(self, name: str) -> str:
        text = self.variables.get(name, "")
        return re.sub(r"\$\((\w+)\)", lambda match: self._expand(match[1]), text)

    def words(self, pattern: str) -> list[str]:
        """Those of every variable whose name matches. What configure fills in is empty."""
        names = [name for name in self.variables if re.fullmatch(pattern, name)]
        return [word for name in names for word in self._expand(name).split()]

    def distributed(self) -> set[str]:
        lists = r"(?!nodist_)[a-z]\w*_(SOURCES|HEADERS)|dist_\w+|EXTRA_DIST"
        files = set(self.files)
        for word in self.words(lists):
            path = self.root / word
            found = path.rglob("*") if path.is_dir() else [path]
            files.update(str(file.relative_to(self.root)) for file in found if file.is_file())
        return files

    def products(self, lists: str) -> list[Product]:
        return [self._product(name) for name in dict.fromkeys(self.words(lists))]

    def _product(self, name: str) -> Product:
        stem = re.sub(r"\W", "_", name)
        flags = self.words(f"{stem}_CPPFLAGS") or self.words("AM_CPPFLAGS")
        flags += self.words(f"{stem}_CFLAGS") or self.words("AM_CFLAGS")
        folders = re.findall(r" -(?:I|iquote|isystem|idirafter) ?(\.\S*)", " " + " ".join(flags))
        return Product(
            name,
            [posixpath.normpath(source) for source in self.words(f"{stem}_SOURCES")],
            [posixpath.normpath(folder) for folder in folders],
            self.words(f"{stem}_(LIBADD|LDADD|LDFLAGS)"),
        )
