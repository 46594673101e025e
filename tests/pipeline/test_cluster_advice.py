"""What the pipeline says of a SLURM whose configuration gets in Snakemake's way."""

import os

import pytest
from support import machines
from support.builders import study

from wattsweep.pipeline.console import failures, notices
from wattsweep.pipeline.sitting import Sitting


@pytest.mark.parametrize(
    ("command", "age_s", "warns"),
    [("squeue", 60, True), ("squeue", 300, False), ("squeue", 0, False), ("sacct", 60, False)],
)
def test_a_slurm_that_soon_forgets_jobs_is_warned_of(
    tmp_path, monkeypatch, capsys, command, age_s, warns
):
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\necho 'MinJobAge = {age_s} sec'\n")
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    notices.warn_of_short_job_age(command)
    assert ("slurm-status-command: sacct" in capsys.readouterr().err) == warns


@pytest.mark.parametrize("configuration", [None, "/shared/slurm.conf"])
def test_a_probe_that_never_ran_names_the_plugin_that_keeps_slurm_conf(
    tmp_path, monkeypatch, capsys, configuration
):
    monkeypatch.chdir(tmp_path)
    machines.set_variable(monkeypatch, "SLURM_CONF", configuration)
    failures.show_failed_stages(Sitting(name="first", study=study()), on_cluster=True)
    said = capsys.readouterr().err
    assert "The probe did not run" in said
    assert ("jobstep==0.6.0" in said) == bool(configuration)
