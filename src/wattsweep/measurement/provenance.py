"""When and with what a sample or a trace was made."""

import platform
from datetime import UTC, datetime

import numpy as np

from wattsweep import __version__


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def versions() -> dict[str, str]:
    return {"wattsweep": __version__, "python": platform.python_version(), "numpy": np.__version__}
