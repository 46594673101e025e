"""`wattsweep.load`: a campaign or a pack as DataFrames."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wattsweep.errors import WattsweepError
from wattsweep.pipeline.standalone import opened, write_tables
from wattsweep.samples.paths import SAMPLES
from wattsweep.samples.result_tables import read_results
from wattsweep.study.campaign import Campaign


@dataclass(frozen=True, eq=False)
class Results:
    """A campaign's runs.csv, summary.csv and comparisons.csv."""

    runs: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame


def load(campaign_or_pack: str | os.PathLike[str]) -> Results:
    """Return the tables of a pack, a campaign's folder, or a campaign in ./results by its name.

    They are computed from the samples, so they are never out of date, and nothing is written there.
    """
    places = [given := Path(str(campaign_or_pack)), Campaign(str(given)).root]
    source = next((one for one in places if one.is_file() or (one / SAMPLES).is_dir()), None)
    if source is None:
        raise WattsweepError(
            f"{given} is neither a pack nor a campaign. Name a pack's .zip file, or a folder that "
            f"holds {SAMPLES}/, such as results/local."
        )
    with tempfile.TemporaryDirectory() as folder, opened(source, Path(folder)) as saved_plan:
        if not saved_plan.experiments:
            raise WattsweepError(
                f"{source} holds only traces, and no runs. Read it with `wattsweep report`."
            )
        write_tables(saved_plan, Path(folder))
        names = ("runs", "summary", "comparisons")
        return Results(*(read_results(Path(folder, f"{name}.csv")) for name in names))
