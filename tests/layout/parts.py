"""The rules: what each part of the project may use. docs/architecture.md has the reasons."""

import re
from dataclasses import dataclass

TOP_LEVEL = [
    "LICENSE",
    "Makefile.am",
    "README.md",
    "autogen.sh",
    "config",
    "configure.ac",
    "core",
    "docs",
    "examples",
    "kernels",
    "plugin-api",
    "plugins",
    "tests",
]
MOST_LINES = 1000

PLUGIN_API = "plugin-api/heddle-plugin/"
CORE_API = "core/include/"
OPS_API = "kernels/include/"


@dataclass(frozen=True)
class Library:
    """Patterns for the names of its headers and of its shared objects."""

    headers: str
    files: str = ""


LIBRARIES = {
    "standard C": Library(
        r"(assert|ctype|errno|float|inttypes|limits|locale|math|setjmp|signal|string|time"
        r"|std(align|arg|atomic|bool|def|int|io|lib))\.h",
        r"ld-.*|ld64|lib(c|m|dl|pthread|rt|gcc_s|atomic|execinfo)",
    ),
    "the system": Library(
        r"(dirent|dlfcn|execinfo|fcntl|fenv|ftw|getopt|link|malloc|poll|pthread|sched|search|spawn"
        r"|strings|unistd|xlocale|cpuid|immintrin|arm_neon|(sys|linux|mach-o|sanitizer)/\w+)\.h"
    ),
    "glib": Library(r"glib(-unix|/\w+)?\.h", r"libglib-2\.0"),
    "libconfig": Library(r"libconfig\.h", "libconfig"),
    "hwloc": Library(r"hwloc(/\w+)?\.h", "libhwloc"),
    "jansson": Library(r"jansson\.h", "libjansson"),
    "zlib": Library(r"zlib\.h", "libz"),
    "BLAS": Library(r"(cblas|lapacke)\.h", r"lib(\w*blas\w*|lapacke?|blis|mkl\w+)"),
    "MPI": Library(r"mpi\.h", r"libmpi\w*"),
    "OpenCL's headers": Library(r"CL/\w+\.h"),  # vendors' libraries are opened at run time
    "CUDA": Library(r"(cuda_runtime_api|cusolverDn)\.h", r"lib(cudart|cusolver)"),
    "libheddle": Library("", "libheddle"),
    "libheddle-ops": Library("", "libheddle-ops"),
}


@dataclass(frozen=True)
class Part:
    """What it may use besides its own folder and standard C."""

    pattern: str
    folders: tuple[str, ...]
    libraries: tuple[str, ...]


def plugin(pattern: str, *libraries: str) -> Part:
    return Part(pattern, (PLUGIN_API, "plugins/common/"), ("the system", "glib", *libraries))


APPLICATION_API = (PLUGIN_API, CORE_API)
INSTALLED = (*APPLICATION_API, OPS_API)
# A file belongs to the first part that matches, and the match is its own folder.
PARTS = [
    Part(PLUGIN_API, (), ()),
    Part(CORE_API, (PLUGIN_API,), ()),
    Part(OPS_API, APPLICATION_API, ()),
    Part("plugin-api/templates/", (PLUGIN_API,), ("the system",)),
    Part("core/runtime/", APPLICATION_API, ("the system", "glib", "libconfig")),
    Part("core/cli/", INSTALLED, ("the system", "glib", "jansson", "zlib", "libheddle")),
    Part("core/python/", INSTALLED, ("the system", "libheddle", "libheddle-ops")),
    Part("kernels/", APPLICATION_API, ("the system", "glib", "BLAS", "libheddle")),
    Part("examples/", INSTALLED, ("the system", "glib", "CUDA", "libheddle", "libheddle-ops")),
    plugin("plugins/common/"),
    plugin("plugins/devices/cpu/", "hwloc"),
    plugin("plugins/devices/opencl/", "OpenCL's headers"),
    plugin("plugins/profilers/record/", "zlib"),
    plugin("plugins/transports/mpi/", "MPI"),
    plugin("plugins/(schedulers|devices|profilers|transports)/[^/]+/"),
]
# Where to find the parts that Heddle's own libraries are built from.
OWN_LIBRARIES = {"libheddle": "core/runtime/", "libheddle-ops": "kernels/"}

# Exceptions, as (the user's folder, what it uses).
# `heddle check` judges a device's operators by the reference ones. They are linked in, so that a
# fault in libheddle-ops cannot hide itself and the reference need not become a public interface.
EXCEPTIONS = [
    ("core/cli/check/trials/", "kernels/implementations.h"),
    ("core/cli/check/trials/", "kernels/reference/elements.h"),
    ("core/cli/", "-Ikernels"),
    ("core/cli/check/trials/", "kernels/libreference.la"),
]

# The only mutable variables of libheddle that belong to no runtime.
GLOBALS = {
    "latest": "per thread: its last error",
    "thread_end": "the key that frees that error when its thread ends",
    "has_thread_end": "whether the system had such a key to give",
    "listeners": "the runtimes that want a dump signal, whose handler belongs to the process",
    "listeners_lock": "for changing that list",
    "handlers_running": "so that nothing on it is freed under a handler",
    "counter": "per thread: tells whether a call has set that error",
    "current_seat": "per thread: the worker that it holds, and so the task that it runs",
    "this_thread": "per thread: its number, to tell whose acquire is in the way",
    "threads_seen": "the source of those numbers",
    "fork_generation": "a fork is an event of the process, which makes every runtime unusable",
    "once": "the handler that counts forks is registered once, and that key made once",
    "plugin_folder": "written once as the library loads, before the program can change folder",
    "example_folder": "likewise",
    "machine_folder": "likewise",
}


@dataclass(frozen=True)
class Member:
    """A file, and the part that it belongs to."""

    path: str
    home: str
    part: Part

    def may_use(self, path: str) -> bool:
        return path.startswith((self.home, *self.part.folders)) or self.is_excused(path)

    def may_use_library(self, name: str | None) -> bool:
        return name == "standard C" or name in self.part.libraries

    def is_excused(self, used: str) -> bool:
        return any(self.path.startswith(user) and used == what for user, what in EXCEPTIONS)


def member(path: str) -> Member | None:
    for part in PARTS:
        if match := re.match(part.pattern, path):
            return Member(path, match.group(), part)
    return None


def library_of_header(header: str) -> str | None:
    return next((name for name, it in LIBRARIES.items() if re.fullmatch(it.headers, header)), None)


def library_of_file(file: str) -> str | None:
    stem = file.partition(".so")[0]
    return next((name for name, it in LIBRARIES.items() if re.fullmatch(it.files, stem)), None)
