"""A folder in which the whole workflow runs."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support.campaigns import drawing

from wattsweep.pipeline import report_inputs, standalone
from wattsweep.pipeline.jobs import plot, render
from wattsweep.samples.calibration import Response
from wattsweep.sensors.sampler import sampling
from wattsweep.study.campaign import Campaign
from wattsweep.study.saved_plan import read_saved_plan

EXPERIMENT = {"kernel": "gemm_naive", "sync": ["event", "none"], "size": [20, 33]}
PROTOCOL = {"repeats": 2, "min_duration_s": 0.1}
SETTINGS = {"campaign": "my run", "device": "cpu", **PROTOCOL}
HURRIED = Path(__file__).parents[1] / "standins" / "hurried"


def extra(*cases):
    """Further cases of a slow test, which `make test` leaves out."""
    values = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*own, marks=pytest.mark.extra) for own in values]


def overlaps(runs):
    """How many began before an earlier one on their card had ended."""
    runs = runs.sort_values("end_s")
    return int((runs.start_s < runs.groupby("card").end_s.shift()).sum())


def eventually(condition, limit_s=60):
    deadline_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return result


@dataclass
class Project:
    folder: Path
    environment: dict = field(default_factory=dict)
    python: tuple = (sys.executable,)
    draws: bool = False  # figures take a third of a small study's time

    @property
    def results(self):
        return self.folder / "results" / SETTINGS["campaign"]

    def configure(self, experiment=None, **settings):
        config = SETTINGS | settings | {"experiments": {"e": EXPERIMENT | (experiment or {})}}
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config))

    def start(self, module, *arguments, **options):
        environment = os.environ | self.environment
        paths = [environment.get("PYTHONPATH"), str(HURRIED)]
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        environment |= {"OPENBLAS_NUM_THREADS": "1"} | ({"TEST_DRAWS": "1"} if self.draws else {})
        return subprocess.Popen(
            [*self.python, "-m", module, *arguments],
            cwd=self.folder,
            env=environment,
            text=True,
            **dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | options,
        )

    def call(self, module, *arguments, status=0):
        return self.finish(self.start(module, *arguments), status)

    def finish(self, process, status=0):
        printed = process.communicate()
        ended = subprocess.CompletedProcess(process.args, process.returncode, *printed)
        assert ended.returncode == status, ended.stderr
        assert "Traceback" not in ended.stderr
        return ended

    def measure_and_report(self, *arguments, draws=False):
        """As a whole run does, but with the analysis in this process, which has its libraries."""
        ended = self.call("wattsweep", "run", "measure", *arguments)
        plan = max(self.results.glob("sittings/*/plan.json"))
        with drawing(draws), redirect_stdout(io.StringIO()) as printed:
            saved_plan = read_saved_plan(plan, self.results)
            standalone.write_tables(saved_plan, self.results)
            for stage in (plot.plot, render.render, report_inputs.print_rankings):
                stage(saved_plan, self.results)
        ended.stdout += printed.getvalue()
        return ended

    def skip_calibration(self, device):
        """Leaves one with the campaign, which saves a test some seconds."""
        with sampling(device) as sampler, chdir(self.folder):
            response = Response(period_s=0.011, window_s=0.011, lag_s=0, rise_s=0.02, r2=1)
            responses = dict.fromkeys(["energy_j", "power_average_w"], response)
            Campaign(SETTINGS["campaign"]).record_calibration(sampler.sensor, responses)

    def samples(self):
        return {path: path.read_bytes() for path in self.results.glob("samples/*/n*")}

    def runs(self):
        """In the order of their making, each with the time in which it had its card."""
        rows = []
        for path, content in self.samples().items():
            sample, end_s = json.loads(content), path.stat().st_mtime
            row = {key: sample[key] for key in ("size", "repeat", "sitting")}
            row |= {"card": sample["sensor"]["device_uuid"], "channels": set(sample["readings"])}
            rows.append(row | {"start_s": end_s - sample["marks"]["end_s"], "end_s": end_s})
            rows[-1]["path"] = path.relative_to(self.folder)
        return pd.DataFrame(rows).sort_values("end_s")

    def newly_measured(self, *arguments):
        before = self.samples()
        self.call("snakemake", *arguments)
        after = self.samples()
        assert before.items() <= after.items()
        return sorted(f"{p.parent.name.split('-')[2]}/{p.stem}" for p in after.keys() - before)

    def inject(self, code):
        """Run `code` at the start of every Python process."""
        (self.folder / "inject").mkdir()
        hurried = (HURRIED / "sitecustomize.py").read_text()
        (self.folder / "inject" / "sitecustomize.py").write_text(hurried + code)
        paths = [str(self.folder / "inject"), os.environ.get("PYTHONPATH")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
