"""Long work shows its progress with these bars."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

DELAY = 1.0  # seconds
_LOG_INTERVAL = 1.0  # seconds


def progress(total: int | None, description: str, **options: Any) -> Any:
    """Return a bar on standard error. It shows only on a terminal, and only once the work has taken a while."""
    return tqdm(total=total, desc=description, disable=None, delay=DELAY, leave=False, **options)


@contextmanager
def gap_progress(description: str, say: Callable[[str], None]) -> Iterator[Callable[[float], None]]:
    """Yield a function that shows the current gap in place of a bar, and passes it to `say` now and then."""
    next_line = 0.0
    with progress(None, description, bar_format="{desc} [{elapsed}]", miniters=1) as bar:

        def show(gap: float) -> None:
            nonlocal next_line
            text = f"{description}: a gap of {gap:.3%}"
            bar.set_description_str(text, refresh=False)
            bar.update()
            if time.perf_counter() >= next_line:
                say(text)
                next_line = time.perf_counter() + _LOG_INTERVAL

        yield show
