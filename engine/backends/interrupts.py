"""Makes Ctrl-C stop a query at once."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def interruptible(cancel: Callable[[], None]) -> Iterator[None]:
    """Calls `cancel` on a signal that Python would raise KeyboardInterrupt for, and raises that in the end.

    Left to itself, DuckDB waits for its threads to finish their tasks, which for one long scan is the whole query.
    """
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        cancel()
        raise KeyboardInterrupt

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    signals = [number for number in handled if signal.getsignal(number) is signal.default_int_handler]
    for number in signals:
        signal.signal(number, stop)
    try:
        yield
    except Exception:
        if stopped:
            raise KeyboardInterrupt from None
        raise
    finally:
        for number in signals:
            signal.signal(number, signal.default_int_handler)
