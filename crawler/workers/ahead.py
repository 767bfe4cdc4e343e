"""Keeps workers or threads busy with the next items of a stream, while its results are used in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MAX_ITEMS = 128
_MAX_BYTES = 16 << 20


async def map_ahead(
    start: Callable[[T], asyncio.Future[R] | None],
    items: AsyncGenerator[T, None],
    size: Callable[[T], int],
    most_items: int = _MAX_ITEMS,
) -> AsyncGenerator[tuple[T, R | None], None]:
    """Each item with the result of the work that `start` began for it. `size` is the memory that an item takes."""
    pending: deque[tuple[T, asyncio.Future[R] | None, int]] = deque()
    pending_bytes = 0

    async def oldest() -> tuple[T, R | None]:
        nonlocal pending_bytes
        item, future, item_bytes = pending.popleft()
        pending_bytes -= item_bytes
        return item, await future if future else None

    try:
        async with aclosing(items):
            async for item in items:
                pending.append((item, start(item), size(item)))
                pending_bytes += pending[-1][2]
                while len(pending) >= most_items or pending_bytes > _MAX_BYTES:
                    yield await oldest()
        while pending:
            yield await oldest()
    finally:
        for _, future, _ in pending:
            if future and not future.cancel() and not future.cancelled():
                future.exception()  # otherwise asyncio logs each error that nobody has looked at
