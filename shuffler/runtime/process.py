"""What every long-running process of ours does about its signals and its memory."""

import asyncio
import asyncio.sslproto
import ctypes
import gc
import signal
import sys
from collections.abc import Callable

_TRIM_PERIOD = 10.0


def prepare(on_stop: Callable[[], object]) -> None:
    """Call before the first connection. SIGTERM and SIGINT then call `on_stop`."""
    # asyncio allocates 256 KiB for each TLS connection and again for every read. A TLS record has 16 KiB.
    # `kube.connection.lines.FULL_READ` must stay below half of this.
    asyncio.sslproto.SSLProtocol.max_size = 32 * 1024
    # While a thread works, the event loop waits this long for the interpreter after each system call.
    sys.setswitchinterval(0.001)
    gc.freeze()  # What has been imported lives for ever, and need not lengthen every full collection.
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, on_stop)


async def release_memory() -> None:
    """The buffers of connections that come and go leave holes in the heap, which glibc does not give back.

    Without this the controller grows by half a MiB a minute under churn.
    """
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    while trim:
        await asyncio.sleep(_TRIM_PERIOD)
        trim(0)
