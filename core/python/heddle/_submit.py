"""Turns the arguments of `Runtime.submit` into a task. This is the path that is kept short."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from . import _jobs
from ._context import PLAIN, Ambience, Context, this_thread
from ._core import Core
from ._errors import InvalidError
from ._jobs import Job, Operand, jobs, keys
from ._kernels import Kernel, kernel_for
from ._native import NULL, ffi, lasting_name, lib, to_c
from ._region import Region, expect_region
from ._scalars import Binding, Fields, Scalar
from ._task import Task, handles_of
from ._uses import READ, Use

_glue_submit = lib.glue_submit
_pack_key = struct.Struct("Q").pack


def place_for(core: Core, on: str | int) -> Any:
    """An hd_where, which lasts as long as the runtime."""
    key = ("on", on)
    if key not in core.made:
        if isinstance(on, str):
            is_device = any(worker.device == on for worker in core.runtime.workers)
            fields = {"device" if is_device else "family": to_c(on)}
        elif 0 <= on < len(core.runtime.workers):
            fields = {"worker": on, "has_worker": 1}
        else:
            raise InvalidError(f"there is no worker {on} among {len(core.runtime.workers)}")
        core.made.setdefault(key, (ffi.new("hd_where *", fields), fields))
    return core.made[key][0]


@dataclass(slots=True)
class Options:
    after: Task[Any] | Iterable[Task[Any]] = ()
    priority: int | None = None
    blocks: int = 1
    scratch: int = 0
    on: str | int | None = None
    gate: Region | None = None

    def describe(self, core: Core, ambience: Ambience, bindings: Sequence[Binding]) -> list[Any]:
        """An hd_task_desc, followed by what it points to."""
        if not 1 <= self.blocks < 2**32 or self.scratch < 0:
            raise InvalidError(
                f"a task cannot have {self.blocks} blocks and {self.scratch} scratch"
            )
        desc = ffi.new("hd_task_desc *", {"blocks": self.blocks, "scratch_size": self.scratch})
        desc.priority = ambience.priority if self.priority is None else self.priority
        desc.where = ambience.where if self.on is None else place_for(core, self.on)
        kept = [desc, *fill_common(core, desc, ambience, self.after, bindings)]
        if self.gate is not None:
            gate = expect_region(self.gate, "the gate")
            gate._admit(core, ambience, writes=False)
            kept.append(gate._describe(READ))
            desc.gate = ffi.addressof(kept[-1][0], "region")
        return kept


_NO_OPTIONS = Options()


def fill_common(
    core: Core,
    desc: Any,
    ambience: Ambience,
    after: Task[Any] | Iterable[Task[Any]],
    bindings: Sequence[Binding],
) -> list[Any]:
    """The fields that tasks and replays share. Gives what they point to."""
    ambience.fill(desc)
    kept = []
    if after:
        desc.after = earlier = handles_of(core, after)
        desc.after_count = len(earlier)
        kept.append(earlier)
    if bindings:
        desc.bindings = bound = ffi.new("hd_binding[]", bindings)
        desc.binding_count = len(bound)
        kept.append(bound)
    return kept


def _send(
    core: Core,
    context: Context,
    kernel: Any,
    uses: list[bytes],
    args: bytes,
    bindings: Sequence[Binding],
    options: Options | None,
    caller: FrameType,
    task: Task[Any],
) -> None:
    rest = NULL
    if options or context.ambience is not PLAIN:
        kept = (options or _NO_OPTIONS).describe(core, context.ambience, bindings)
        rest = kept[0]
    with context.lock:
        if core.refusal:
            core.check_open(context)
        status = _glue_submit(
            core.pointer,
            kernel,
            b"".join(uses),
            len(uses),
            args,
            len(args),
            rest,
            lasting_name(caller.f_code.co_filename),
            caller.f_lineno or 0,
            task._handle,
        )
        if status or this_thread.interrupt:
            raise core.failure(context)


def _refuse_bare(region: Region) -> NoReturn:
    raise TypeError(
        f"{region!r} would not order the task; pass heddle.read(region), heddle.write(region) or "
        "the like"
    )


def submit_portable(
    core: Core, kernel: Kernel, arguments: Sequence[Any], options: Options | None, caller: FrameType
) -> Task[None]:
    if kernel._core is not core:
        raise InvalidError(f"{kernel!r} is of another runtime")
    context = core.context()
    ambience = context.ambience
    uses: list[bytes] = []
    values = []
    for argument in arguments:
        if type(argument) is not Use:
            if isinstance(argument, Region):
                _refuse_bare(argument)
            values.append(argument)
            continue
        region, mode = argument._region, argument._mode
        region._admit(core, ambience, mode != READ)
        key = (kernel, len(uses), mode, argument._reducer)
        packed = region._cache.get(key)
        if packed is None:
            kernel._check_element(len(uses), region._layout.dtype)
            box = region._layout.box_of_rows()
            packed = region._cache[key] = region._pack(box, mode, argument._reducer)
        uses.append(packed)
    bindings: Sequence[Binding] = ()
    if ambience.recording:
        args, bindings = kernel._fields.bind(values, kernel._name, ambience.recording)
    else:
        args = kernel._fields.pack(values, kernel._name)
    task: Task[None] = Task(core)
    _send(core, context, kernel._pointer, uses, args, bindings, options, caller, task)
    return task


def _bind_scalars(job: Job, key: int, ambience: Ambience) -> tuple[bytes, list[Binding]]:
    places = [i for i, argument in enumerate(job.arguments) if isinstance(argument, Scalar)]
    scalars = [job.arguments[place] for place in places]
    job.arguments = [None if isinstance(each, Scalar) else each for each in job.arguments]
    fields = Fields([np.uint64, *(scalar._dtype for scalar in scalars)])

    def put_in_place(call: Any, arguments: list[Any]) -> None:
        values = fields.unpack(ffi.buffer(call.args, call.args_size))
        for place, value in zip(places, values[1:], strict=True):
            arguments[place] = value

    job.scalars = put_in_place if places else None
    return fields.bind([key, *scalars], "the task", ambience.recording)


def submit_function(
    core: Core,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: Options | None,
    caller: FrameType,
) -> Task[Any]:
    context = core.context()
    ambience = context.ambience
    recording = ambience.recording
    kernel = core.made.get(getattr(function, "__name__", None)) or kernel_for(core, function)
    uses: list[bytes] = []
    operands: list[Operand] = []
    given = list(arguments)
    for place, argument in enumerate(arguments):
        if type(argument) is Use:
            region, mode = argument._region, argument._mode
            region._admit(core, ambience, mode != READ)
            form = argument._reducer or mode
            known = region._cache.get(form)
            if known is None:
                packed = region._pack(region._layout.box(), mode, argument._reducer)
                known = region._cache[form] = packed, argument._array()
            uses.append(known[0])
            operands.append((place, mode, region._layout, None if recording else known[1]))
            given[place] = None
        elif type(argument) is Scalar:
            argument._offset_in(recording, argument._dtype)
        elif isinstance(argument, Region):
            _refuse_bare(argument)
    if options and options.scratch:
        raise InvalidError("only portable source has scratch")

    task: Task[Any] = Task(core)
    key = next(keys)
    job = Job(task, function, given, operands)
    bindings: Sequence[Binding] = ()
    if recording:
        args, bindings = _bind_scalars(job, key, ambience)
        recording.jobs.append(key)
        job.blocks_left = itertools.repeat(1)
    else:
        args = _pack_key(key)
        if options and options.blocks != 1:
            job.blocks_left = itertools.count(options.blocks - 1, -1)
    jobs[key] = job
    try:
        _send(core, context, kernel, uses, args, bindings, options, caller, task)
    except BaseException:
        if not task._handle.id:
            del jobs[key]
        raise
    if key >= _jobs.next_sweep and not context.in_kernel:
        core.call(_jobs.sweep, core)
    return task
