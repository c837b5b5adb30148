"""Tapes, and the variables on them."""

from __future__ import annotations

import math
import numbers
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np

from ._buffers import allocate
from ._context import this_thread
from ._errors import InvalidError, last_error
from ._handles import Handle
from ._layout import Index, Shape, fill_shape, spell_out, to_axis, to_position
from ._native import call_site, ffi, lib
from ._region import Region
from ._tensors import Operator, layout_of, to_tensor, via_for

if TYPE_CHECKING:
    from ._runtime import Runtime


def _real(number: object) -> float:
    """As a float, since NumPy's own scalars wrap around and round."""
    if not isinstance(number, numbers.Real):
        raise TypeError(
            f"expected a Variable, a Region or a real number, not {type(number).__name__}"
        )
    return float(number)


class Tape:
    """Keeps the reverse work of operations on its variables, until `backward` submits it.

    It has the scope, the recording and the defaults of the place where it is made, and serves only
    there. It needs no clean-up."""

    def __init__(self, runtime: Runtime) -> None:
        self._core = core = runtime._core
        context = core.context()
        self._ambience = context.ambience
        self._kernel = context if context.in_kernel else None
        self._lock = threading.RLock()
        self._step = object()  # which the variables of this step have too
        self._kept: list[object] = []  # what the C tape points to
        self._in_operation = 0
        self._raised: BaseException | None = None  # by a callback
        made = ffi.new("hd_tape **")
        core.tidy()
        core.call(lib.hd_tape_create, via_for(core, self._ambience), made)
        self._handle = Handle(made[0], lib.hd_tape_free)
        (self._ambience.recording or core).handles.watch(self, self._handle)

    def constant(self, value: Region) -> Variable:
        """A variable that has no gradient. Do not change `value` until `backward` has returned."""
        with self._lock:
            return self._operate(lib.hd_constant_at, self._pointer(), self._tensor(value, "value"))

    def parameter(self, value: Region, gradient: Region, *, accumulate: bool = False) -> Variable:
        """A variable whose gradient `backward` writes to `gradient`, or with `accumulate` adds."""
        with self._lock:
            leaf = self._tensor(value, "value"), self._gradient(gradient, accumulate)
            return self._operate(lib.hd_parameter_at, self._pointer(), *leaf)

    def backward(self, output: Variable, seed: Region | None = None) -> None:
        """Submits the reverse work. `seed` is the output's gradient, and defaults to ones. After
        this only the output has a value, and the tape takes nothing until it is reset."""
        with self._lock:
            start = ffi.new("hd_tensor *")[0] if seed is None else self._tensor(seed, "seed")
            self._run(
                lib.hd_backward_at, self._pointer(), self._own(output), start, has_failed=bool
            )

    def reset(self) -> None:
        """Ends the variables, for another step that reuses their memory."""
        with self._lock:
            if self._in_operation:
                raise InvalidError("a tape cannot be reset from within one of its operations")
            self._step = object()
            self._core.call(lib.hd_tape_reset, self._pointer())
            self._kept = []

    @property
    def memory(self) -> int:
        """The bytes that it has for values and gradients."""
        with self._lock, self._core.context().lock:
            return int(lib.hd_tape_memory(self._pointer()))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tape cannot be copied or pickled")

    def _pointer(self) -> Any:
        context = self._core.context()
        self._core.check_open(context)
        mine, now = self._ambience, context.ambience
        kernel = context if context.in_kernel else None
        if (mine.scope, mine.recording, self._kernel) != (now.scope, now.recording, kernel):
            raise InvalidError("a tape serves only in the scope, recording or kernel that made it")
        return self._handle.get("the tape's recording has ended")

    def _tensor(self, region: Region, role: str, writes: bool = False) -> Any:
        tensor = to_tensor(self._core, self._ambience, region, role, writes)
        if region._keeper is None:
            raise InvalidError(f"{role} is lent for one call, which a tape would outlast")
        self._kept.append(region)
        return tensor

    def _gradient(self, region: Region, accumulate: bool) -> dict[str, Any]:
        return {"to": self._tensor(region, "gradient", writes=True), "adds": int(accumulate)}

    def _own(self, variable: Variable) -> Any:
        if not isinstance(variable, Variable):
            raise TypeError(f"expected a Variable, not {type(variable).__name__}")
        if variable._step is not self._step:
            raise InvalidError("the variable is of another tape, or from before a reset")
        return variable._pointer

    def _run(self, function: Any, *arguments: Any, has_failed: Callable[[Any], bool]) -> Any:
        """Calls a function that takes a file and a line first. The caller has the lock."""
        context = self._core.context()
        with context.lock:
            pointer = self._pointer()
            given = [self._own(each) if isinstance(each, Variable) else each for each in arguments]
            try:
                self._in_operation += 1
                result = function(*call_site(), *given)
            finally:
                self._in_operation -= 1
            raised, self._raised = self._raised, None
            if this_thread.interrupt or isinstance(raised, KeyboardInterrupt):
                this_thread.interrupt = this_thread.interrupt or raised
                raise self._core.failure(context)
            if raised:
                raise raised
            if has_failed(result):
                lib.hd_tape_status(pointer)
                raise last_error()
            return result

    def _operate(self, function: Any, *arguments: Any) -> Variable:
        with self._lock, self._core.context().lock:
            return Variable(self, self._run(function, *arguments, has_failed=lambda got: not got))

    def _lift(self, value: Variable | Region) -> Variable:
        if isinstance(value, Region):
            return self.constant(value)
        self._own(value)
        return value


class Variable:
    """A value on a tape, of float32 or complex64. A Region beside it counts as a constant."""

    __slots__ = ("_layout", "_pointer", "_step", "_tape")
    __array_ufunc__ = None  # so that NumPy's scalars leave arithmetic to this class

    def __init__(self, tape: Tape, pointer: Any) -> None:
        self._tape, self._step, self._pointer = tape, tape._step, pointer
        self._layout = layout_of(lib.hd_value(pointer))

    @property
    def tape(self) -> Tape:
        return self._tape

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    def value(self, *, out: Region | None = None) -> Region:
        """Submits a copy of its value, to `out` or to a new buffer."""
        tape = self._tape
        result = allocate(tape._core, self.shape, self.dtype) if out is None else out
        call = Operator(result, "out")
        with tape._lock, tape._core.context().lock:
            tape._pointer()
            fields = {"x": lib.hd_value(tape._own(self))}
            fields["y"] = to_tensor(tape._core, call.ambience, result, "out", writes=True)
            call.apply(lib.hd_convert_sized, **fields)
        return result

    def release(self) -> None:
        """Optional. Gives up the value, so that later ones can have its memory."""
        tape = self._tape
        with tape._lock:
            tape._pointer()
            tape._core.call(lib.hd_variable_release, tape._own(self))

    def detach(self) -> Variable:
        """The same value, through which no gradient passes."""
        return self._tape._operate(lib.hd_ad_detach_at, self)

    def watch(self, gradient: Region, *, accumulate: bool = False) -> Variable:
        """The same value. The gradient that passes through the result is put in `gradient` too."""
        tape = self._tape
        with tape._lock:
            return tape._operate(lib.hd_ad_watch_at, self, tape._gradient(gradient, accumulate))

    def reshape(self, *shape: Shape) -> Variable:
        extents = fill_shape(shape, math.prod(self.shape))
        return self._tape._operate(lib.hd_ad_reshape_at, self, len(extents), extents)

    def swapaxes(self, axis: SupportsIndex, other: SupportsIndex) -> Variable:
        axes = (to_axis(each, len(self.shape)) for each in (axis, other))
        return self._tape._operate(lib.hd_ad_transpose_at, self, *axes)

    @property
    def T(self) -> Variable:
        """The axes in reverse order."""
        result = self
        for axis in range(len(self.shape) // 2):
            result = result.swapaxes(axis, -1 - axis)
        return result

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Variable:
        shape = self._layout.select(key).shape
        result = self
        items = (item for item in spell_out(key, len(self.shape)) if item is not None)
        for axis, (item, extent) in enumerate(zip(items, self.shape, strict=True)):
            span = range(extent)[item] if isinstance(item, slice) else [to_position(item, extent)]
            if isinstance(span, range) and span.step != 1:
                raise IndexError("a slice of a variable cannot have a step")
            if len(span) != extent:
                first = span[0] if span else 0
                result = self._tape._operate(lib.hd_ad_slice_at, result, axis, first, len(span))
        return result if result.shape == shape else result.reshape(shape)

    def sum(self, axis: int | None = None) -> Variable:
        return self._fold(lib.HD_SUM, axis)

    def mean(self, axis: int | None = None) -> Variable:
        return self._fold(lib.HD_MEAN, axis)

    @property
    def real(self) -> Variable:
        return self._tape._operate(lib.hd_ad_real_at, self)

    @property
    def imag(self) -> Variable:
        return self._tape._operate(lib.hd_ad_imaginary_at, self)

    def conj(self) -> Variable:
        return self._tape._operate(lib.hd_ad_conjugate_at, self)

    def __abs__(self) -> Variable:
        return self._tape._operate(lib.hd_ad_unary_at, lib.HD_ABS, self)

    def __neg__(self) -> Variable:
        return self._affine(-1, 0)

    def __add__(self, other: Variable | Region | float) -> Variable:
        if isinstance(other, (Variable, Region)):
            return self._binary(lib.HD_ADD, self, other)
        return self._affine(1, _real(other))

    __radd__ = __add__

    def __sub__(self, other: Variable | Region | float) -> Variable:
        if isinstance(other, (Variable, Region)):
            return self._binary(lib.HD_SUBTRACT, self, other)
        return self._affine(1, -_real(other))

    def __rsub__(self, other: Region | float) -> Variable:
        if isinstance(other, Region):
            return self._binary(lib.HD_SUBTRACT, other, self)
        return self._affine(-1, _real(other))

    def __mul__(self, other: Variable | Region | float) -> Variable:
        if isinstance(other, (Variable, Region)):
            return self._binary(lib.HD_MULTIPLY, self, other)
        return self._affine(_real(other), 0)

    __rmul__ = __mul__

    def __truediv__(self, other: Variable | Region | float) -> Variable:
        if isinstance(other, (Variable, Region)):
            return self._binary(lib.HD_DIVIDE, self, other)
        return self._affine(1 / _real(other), 0)

    def __rtruediv__(self, other: Region | float) -> Variable:
        if isinstance(other, Region):
            return self._binary(lib.HD_DIVIDE, other, self)
        # An empty sum is a zero that a recording can make, whatever the values are.
        number, still = _real(other), self.detach()
        return ((still if self.shape else still[None])[:0].sum() + number) / self

    def __matmul__(self, other: Variable | Region) -> Variable:
        return self._tape._operate(lib.hd_ad_matmul_at, self, self._tape._lift(other))

    def __rmatmul__(self, other: Region) -> Variable:
        return self._tape._lift(other) @ self

    def __bool__(self) -> NoReturn:
        raise TypeError("a variable has no truth value; call value().numpy() for its data")

    def __array__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("a variable is not an array; call value().numpy() for its data")

    def __repr__(self) -> str:
        return f"<heddle.autodiff.Variable {self.shape} {self.dtype}>"

    def _affine(self, alpha: float, beta: float) -> Variable:
        return self._tape._operate(lib.hd_ad_affine_at, self, alpha, beta)

    def _binary(self, function: int, x: Variable | Region, other: Variable | Region) -> Variable:
        tape = self._tape
        return tape._operate(lib.hd_ad_binary_at, function, tape._lift(x), tape._lift(other))

    def _fold(self, function: int, axis: int | None) -> Variable:
        along = lib.HD_ALL_AXES if axis is None else to_axis(axis, len(self.shape))
        result = self._tape._operate(lib.hd_ad_fold_at, function, self, along)
        shape = () if axis is None else self.shape[:along] + self.shape[along + 1 :]
        return result if result.shape == shape else result.reshape(shape)
