"""Energy per launch of GPU kernels. `__all__` is the public API; docs/architecture.md has a map.

Packages, each importing only from those after it:

- `cli` is the `wattsweep` command.
- `checking` is `wattsweep check`, and `scripting` has `wattsweep.compare` and `wattsweep.load`.
- `pipeline` is the code behind the Snakefile, and `dashboard` the web pages of `wattsweep serve`.
- `search` finds the best of a kernel's many variants, and `profiling` observes a program's kernels.
- `study` plans the runs, `measurement` measures them, and `report` presents the results.
- `frameworks` launch kernels, `sensors` read power, and `analysis` finds joules and verdicts.
- `readers` read other tools' and people's files.
- `kernels` are what is measured, and `samples` the files that wattsweep writes.

Basics that all share:

- `files` reads text and writes files atomically, and `resources` finds the bundled workflow.
- `axes` defines what can be swept, and `parsers` reads their values from a config.
- `limits` bounds the size of any input, and `terminal` keeps control characters out of the output.
- `devices` describes a GPU or CPU, and `framework_traits` a framework.
- `units` is the table of units, and `errors` has the errors that users see.
- `compatibility` keeps the names of earlier releases importable.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattsweep.compatibility.importer import OldNameFinder
from wattsweep.errors import WattsweepError

if TYPE_CHECKING:
    from wattsweep.measurement.api.autotuning import do_bench
    from wattsweep.measurement.api.measure import Measurement, measure
    from wattsweep.measurement.api.trace import Tracer, trace
    from wattsweep.scripting.comparing import compare
    from wattsweep.scripting.comparison import Comparison
    from wattsweep.scripting.loading import Results, load

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Measurement",
    "Results",
    "Tracer",
    "WattsweepError",
    "compare",
    "do_bench",
    "load",
    "measure",
    "trace",
]

_API_MODULES = {
    **dict.fromkeys(("measure", "Measurement"), "measurement.api.measure"),
    **dict.fromkeys(("trace", "Tracer"), "measurement.api.trace"),
    **dict.fromkeys(("load", "Results"), "scripting.loading"),
    "do_bench": "measurement.api.autotuning",
    "compare": "scripting.comparing",
    "Comparison": "scripting.comparison",
}

sys.meta_path.insert(0, OldNameFinder)


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the sampler process does not wait for NumPy."""
    if name in _API_MODULES:
        return getattr(import_module(f"{__name__}.{_API_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
