"""amd-smi's logs.

`amd-smi metric --power` writes this text, or the same keys as JSON:

    GPU: 0
        TIMESTAMP: 1769868309
        POWER:
            SOCKET_POWER: 138 W

JSON of an unknown origin is read in the same way. The tool's CSV and the output of
`amd-smi monitor` are plain tables, which need only the column rules below.
"""

import re
from pathlib import Path

from wattsweep.readers.logs import snapshots
from wattsweep.readers.logs.base import ColumnRules, LogFormat
from wattsweep.readers.logs.formats import rocm_smi
from wattsweep.readers.logs.snapshots import DevicePowers
from wattsweep.readers.tables.table import Table

_GPU_LINE = re.compile(r"^GPU: \d", re.MULTILINE)
_POWER_KEYS = ("SOCKET_POWER", "POWER_USAGE")
_LIMIT_KEYS = ("POWER_LIMIT", "POWER_CAP")
_REMEDY = "Log with `amd-smi metric --power` or `rocm-smi --showpower`."


def _recognises(text: str) -> bool:
    """Return whether the text is amd-smi's, or that of a loop that calls both of AMD's tools."""
    if snapshots.is_json(text):
        return not rocm_smi.FORMAT.recognises(text)
    if _GPU_LINE.search(text[:5000]):
        return True
    return rocm_smi.FORMAT.recognises(text) and any(key in text for key in _POWER_KEYS)


def snapshot_table(path: Path, text: str) -> Table:
    """Return the JSON or text as a table with a row for each GPU of each snapshot."""
    return snapshots.read_snapshots(path, text, [rocm_smi.TextParser(), _TextParser()], _REMEDY)


class _TextParser:
    """A `snapshots.LineParser` that remembers whose block of lines it is in."""

    def __init__(self) -> None:
        self._gpu = ""

    def __call__(self, line: str) -> list[DevicePowers] | None:
        if not (pair := snapshots.KEY_AND_VALUE.fullmatch(line)):
            return None
        key, value = pair.groups()
        if key == "GPU":
            self._gpu = value
            return []
        if key == "TOTAL_ENERGY_CONSUMPTION":
            return [(self._gpu, {f"{key} (J)": value})]
        return [(self._gpu, {key: value})] if key in _POWER_KEYS + _LIMIT_KEYS else None


def _without_further_partitions(table: Table) -> Table:
    """Keep only partition 0 in the column `xcp`, since all partitions show the GPU's one sensor."""
    return table.where(~(table.numbers("xcp", strict=False) > 0)) if table.has("xcp") else table


FORMAT = LogFormat(
    name="amd-smi",
    recognises=_recognises,
    read=lambda path, text, options: snapshot_table(path, text),
    columns=ColumnRules(
        zero_is_failure=lambda name: name in ("average_socket_power", "current_socket_power"),
        limit_of={"power_usage": "max_power"},
        without_duplicates=_without_further_partitions,
    ),
)
