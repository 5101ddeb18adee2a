"""The names of the kernels that this process launches on an NVIDIA GPU, from CUPTI, which comes with PyTorch."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable
from itertools import product
from typing import Any

_DRIVER_API, _RUNTIME_API, _ON_ENTRY = 1, 2, 0
_MOST_CALLBACK_IDS = 2000
_LAUNCH = re.compile(rb"(?:cu|_*cuda)Launch(?:Cooperative)?Kernel(?:ExC?)?(?:_ptsz)?(?:_v\d+)?")


class _CallbackData(ctypes.Structure):
    """The start of CUpti_CallbackData."""

    _fields_ = (
        ("site", ctypes.c_int),
        ("function", ctypes.c_char_p),
        ("parameters", ctypes.c_void_p),
        ("result", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
    )


_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(_CallbackData))


class Launches:
    def __init__(self) -> None:
        self._names: list[bytes] = []
        self._callback = _Callback(self._called)
        self._subscriber = ctypes.c_void_p()
        self._cupti: ctypes.CDLL | None = None

    def start(self, loaded: Iterable[str]) -> None:
        """`loaded` are this process's libraries. CUPTI takes one subscriber, so it may refuse."""
        path = next((path for path in loaded if os.path.basename(path).startswith("libcupti.so")), None)
        if self._cupti or not path:
            return
        cupti, name = ctypes.CDLL(path), ctypes.c_char_p()
        if status := cupti.cuptiSubscribe(ctypes.byref(self._subscriber), self._callback, None):
            print(f"kernelgate: launches are not watched, as CUPTI gave status {status}", file=sys.stderr)
            return
        self._cupti = cupti
        for domain, number in product((_DRIVER_API, _RUNTIME_API), range(1, _MOST_CALLBACK_IDS)):
            is_known = not cupti.cuptiGetCallbackName(domain, number, ctypes.byref(name))
            if is_known and _LAUNCH.fullmatch(name.value or b""):
                cupti.cuptiEnableCallback(1, self._subscriber, domain, number)

    def take(self) -> set[str]:
        """Mangled, and since the last time."""
        names, self._names = self._names, []
        return {name.decode(errors="replace") for name in names}

    def stop(self) -> None:
        if self._cupti:
            self._cupti.cuptiUnsubscribe(self._subscriber)
        self._cupti = None

    def _called(self, own: int | None, domain: int, number: int, pointer: Any) -> None:
        data = pointer.contents
        if data.site == _ON_ENTRY and data.symbol:
            self._names.append(data.symbol)
