"""Has Linux cancel this backend at a deadline, and end it if that is ignored.

A statement cannot set its own statement_timeout, and a Python timer would wait for the GIL, which
a backend keeps while it runs SQL.
"""

import ctypes
import signal
import sys
import time
from functools import cache

_SECONDS_AFTER_DEADLINE = {signal.SIGINT: 0.001, signal.SIGTERM: 5}
_TIMER_ABSTIME = 1


def set_alarm(deadline: float | None) -> None:
    """`deadline` is in seconds since 1970; None calls the alarm off."""
    if sys.platform != "linux":
        return
    for number, delay in _SECONDS_AFTER_DEADLINE.items():
        moment = 0 if deadline is None else int((deadline + delay) * 1e9)
        itimerspec = (ctypes.c_long * 4)(0, 0, *divmod(moment, 10**9))
        _call("timer_settime", _timer(number), _TIMER_ABSTIME, itimerspec, None)


@cache
def _timer(signal_number: int) -> ctypes.c_void_p:
    sigevent = (ctypes.c_int * 16)()
    sigevent[ctypes.sizeof(ctypes.c_void_p) // 4] = signal_number  # It follows a pointer.
    timer = ctypes.c_void_p()
    _call("timer_create", time.CLOCK_REALTIME, sigevent, ctypes.byref(timer))
    return timer


def _call(function: str, *arguments: object) -> None:
    if ctypes.CDLL("librt.so.1", use_errno=True)[function](*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function} failed")
