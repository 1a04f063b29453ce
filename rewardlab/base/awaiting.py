"""Wait for the result of a user's function, which may be async."""

import asyncio
import inspect
import os
from functools import cache
from threading import Thread, current_thread
from typing import Any

# Code that waits out a server's rate limit raises this audit event, so that an audit does not take the wait for a hang.
WAITING_EVENT = "rewardlab.waiting_for_a_server"
_LOOP_THREAD = "rewardlab's event loop"


def awaited(result: Any) -> Any:
    """Return the result of a call. If the function was async, wait for the result first."""
    if not inspect.isawaitable(result):
        return result

    async def settle() -> Any:
        return await result

    # An async reward that waits here for an async tool must not block the loop that would run it.
    future = asyncio.run_coroutine_threadsafe(settle(), _event_loop(nested=current_thread().name == _LOOP_THREAD))
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _event_loop(nested: bool) -> asyncio.AbstractEventLoop:
    """Start one lasting event loop in a thread.

    Rewards may keep clients that belong to it, and a notebook has its own loop.
    """
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True, name=None if nested else _LOOP_THREAD).start()
    return loop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_event_loop.cache_clear)  # A fork does not have the loop's thread.
