"""Marks for `whylat trace` and `whylat watch`. Copy this file into your project.

    with whylat.Span("order"):
        handle(order)

It needs libwhylat-mark.so. SPDX-License-Identifier: MIT
"""

import ctypes

# PyDLL keeps the interpreter's lock, so a mark never lets another thread in.
_library = ctypes.PyDLL("libwhylat-mark.so")
_library.whylat_mark_begin.restype = None
_library.whylat_mark_end.restype = None
_State = ctypes.c_uint64 * 2


class Span:
    """Times a `with` block, however it is left. It must end on the thread that began it."""

    def __init__(self, name: str) -> None:
        self._name = name.encode()
        self._state = _State()

    def __enter__(self) -> None:
        _library.whylat_mark_begin(self._state, self._name)

    def __exit__(self, *exception: object) -> None:
        _library.whylat_mark_end(self._state)
