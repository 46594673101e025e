"""A folder in which the whole workflow runs."""

import os
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from wattsweep.samples.calibration import Response
from wattsweep.sensors.sampler import sampling
from wattsweep.study.campaign import Campaign

EXPERIMENT = {"kernel": "gemm_naive", "sync": ["event", "none"], "size": [20, 33]}
PROTOCOL = {"repeats": 2, "min_duration_s": 0.1}
SETTINGS = {"campaign": "my run", "device": "cpu", **PROTOCOL}


@dataclass
class Project:
    folder: Path
    environment: dict = field(default_factory=dict)

    @property
    def results(self):
        return self.folder / "results" / SETTINGS["campaign"]

    def configure(self, experiment=None, **settings):
        config = SETTINGS | settings | {"experiments": {"e": EXPERIMENT | (experiment or {})}}
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config))

    def call(self, module, *arguments, status=0):
        ended = subprocess.run(
            [sys.executable, "-m", module, *arguments],
            cwd=self.folder,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == status, ended.stderr
        assert "Traceback" not in ended.stderr
        return ended

    def skip_calibration(self, device):
        """Leaves one with the campaign, which saves a test some seconds."""
        with sampling(device) as sampler, chdir(self.folder):
            response = Response(period_s=0.011, window_s=0.011, lag_s=0, rise_s=0.02, r2=1)
            responses = dict.fromkeys(["energy_j", "power_average_w"], response)
            Campaign(SETTINGS["campaign"]).record_calibration(sampler.sensor, responses)

    def samples(self):
        return {path: path.read_bytes() for path in self.results.glob("samples/*/*")}

    def newly_measured(self, *arguments):
        before = self.samples()
        self.call("snakemake", *arguments)
        after = self.samples()
        assert before.items() <= after.items()
        return sorted(f"{p.parent.name.split('-')[2]}/{p.stem}" for p in after.keys() - before)

    def inject(self, code):
        """Run `code` at the start of every Python process."""
        (self.folder / "inject").mkdir()
        (self.folder / "inject" / "sitecustomize.py").write_text(code)
        paths = [str(self.folder / "inject"), os.environ.get("PYTHONPATH")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
