"""The names of the files and folders in a campaign. Packs use the same names."""

import hashlib
import json
from typing import Final

PLAN: Final = "plan.json"
DEVICE: Final = "device.json"
ANSWER: Final = "answer.txt"  # in a sitting's folder: what the terminal says of its searches
PROBE: Final = "probe.json"  # in a sitting's folder: what its probe found
MEASURED: Final = "measured"  # in a sitting's folder, once its measuring has ended
REPORT_LOGS: Final = ("render.log", "report_searches.log")  # one is there if it wrote the report
SAMPLES: Final = "samples"
OCCUPANCY: Final = "occupancy"
SEARCHES: Final = "searches"
SITTINGS: Final = "sittings"
SET_ASIDE: Final = "set-aside"  # invalid sample files, by the sitting that found them

RUN_FILES: Final = f"{SAMPLES}/*/n*-r*.json"
SAMPLE_FILES: Final = f"{SAMPLES}/*/[nr]*.json"  # of runs and of traces
OCCUPANCY_FILES: Final = f"{OCCUPANCY}/*/n*.json"
SEARCH_FILES: Final = f"{SEARCHES}/*/n*.json"  # the results of finished searches
SITTING_FOLDERS: Final = f"{SITTINGS}/*/"

PART: Final = "-part"  # in the sitting of a run whose round was split by configuration


def definition_of(parts: object) -> str:
    """Return the hash of all that defines a measurement, which ends its folder's name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]


def definition_in(folder: str) -> str:
    """Return the hash at the end of the name of a folder of samples."""
    return folder.rpartition("-")[2]
