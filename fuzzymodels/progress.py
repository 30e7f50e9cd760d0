"""Progress bars."""

from typing import Any

from tqdm import tqdm

DELAY = 1.0  # seconds


def progress(total: int | None, description: str) -> Any:
    """A bar on standard error. It shows only on a terminal, and only once the work has taken a while."""
    return tqdm(total=total, desc=description, disable=None, delay=DELAY, leave=False)
