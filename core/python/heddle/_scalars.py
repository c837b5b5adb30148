"""Numbers as the fields of a C struct."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from ._errors import InvalidError

if TYPE_CHECKING:
    from ._graph import Recording

Binding = dict[str, int]  # an hd_binding


class Scalar:
    """Stands, in a recording, for a number that each replay gives. Pass it to `Runtime.submit`."""

    __slots__ = ("_dtype", "_offset", "_recording")

    def __init__(self, recording: Recording, offset: int, dtype: np.dtype[Any]) -> None:
        self._recording, self._offset, self._dtype = recording, offset, dtype

    def __bool__(self) -> NoReturn:
        raise TypeError("a Scalar has no value until the graph is replayed")

    def _offset_in(self, recording: Recording | None, dtype: np.dtype[Any]) -> int:
        if recording is not self._recording:
            raise InvalidError("a Scalar serves only in the recording that it was made for")
        if dtype != self._dtype:
            raise InvalidError(f"a Scalar of {self._dtype} cannot stand for a {dtype}")
        return self._offset


def _to_dtype(given: DTypeLike | None) -> np.dtype[Any]:
    """NumPy would take a number's dtype and drop its value, and take None for float64."""
    if given is None or isinstance(given, (int, float, np.number, np.bool_, np.ndarray)):
        raise TypeError(f"expected the dtype of a number, such as np.float32, not {given!r}")
    return np.dtype(given)


class Fields:
    def __init__(self, dtypes: Iterable[DTypeLike]) -> None:
        self.dtypes = [_to_dtype(each) for each in dtypes]
        for dtype in self.dtypes:
            if dtype.char not in "?bBhHiIlLqQfd" or not dtype.isnative:
                raise TypeError(f"a scalar is a bool, an integer, float32 or float64, not {dtype}")
        codes = "".join(dtype.char for dtype in self.dtypes)
        widest = max(self.dtypes, key=lambda dtype: dtype.alignment, default=np.dtype("B"))
        self._struct = struct.Struct(f"{codes}0{widest.char}")  # the zero pads it
        self.size = self._struct.size
        self.offsets = [struct.calcsize(f"{codes[:i]}0{code}") for i, code in enumerate(codes)]

    def pack(self, values: Sequence[object], what: str) -> bytes:
        try:
            return self._struct.pack(*values)
        except (struct.error, OverflowError) as error:
            wanted = ", ".join(map(str, self.dtypes)) or "no numbers"
            raise InvalidError(f"{what} takes ({wanted}), not {tuple(values)}: {error}") from None

    def unpack(self, data: Any) -> tuple[Any, ...]:
        return self._struct.unpack(data)

    def bind(
        self, values: Sequence[object], what: str, recording: Recording | None
    ) -> tuple[bytes, list[Binding]]:
        """Like `pack`, for values that may be Scalars."""
        bindings = [
            {
                "args_offset": offset,
                "scalars_offset": value._offset_in(recording, dtype),
                "size": dtype.itemsize,
            }
            for value, dtype, offset in zip(values, self.dtypes, self.offsets, strict=False)
            if isinstance(value, Scalar)
        ]
        return self.pack([0 if isinstance(v, Scalar) else v for v in values], what), bindings
