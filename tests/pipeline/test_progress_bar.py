"""What the pipeline shows while it measures, on a terminal and in a log."""

import logging
import os
import pty
import re
import signal
from contextlib import suppress
from subprocess import CalledProcessError

import pytest
from snakemake.exceptions import RuleException, WorkflowError
from support.builders import CPU
from support.projects import Project, eventually

from wattsweep.measurement.machine.lock import exclusive
from wattsweep.pipeline import progress
from wattsweep.pipeline.snakemake_internals import MessageFilter
from wattsweep.search.progress import SearchProgress, note_progress
from wattsweep.sensors.sampler import sampling

CHATTY = """
def work(size):
    print("[bold]said\\x1b[2J", flush=True)
    return lambda: None
"""


def screen_after(output):
    """Return the lines that a terminal shows, knowing only the codes that redraw a line."""
    lines, row = [""], 0
    for code in re.split(r"(\n|\x1b\[[?\d;]*[a-zA-Z])", output.replace("\r", "")):
        if code in ("\n", "\x1b[1A"):
            row += 1 if code == "\n" else -1
            lines += [""] * (row + 1 - len(lines))
        elif code == "\x1b[2K":
            lines[row] = ""
        elif not code.startswith("\x1b"):
            lines[row] += code
    return lines


def test_a_terminal_gets_a_bar_with_the_time_left_and_is_clean_after_ctrl_c(tmp_path):
    (tmp_path / "w.py").write_text(CHATTY)
    project = Project(tmp_path, {"TERM": "xterm", "COLUMNS": "100"})
    quick = {"min_duration_s": 0.05, "max_duration_s": 0.1, "warmup": "none", "repeats": 200}
    project.configure({"kernel": "work", "size": 1}, kernels={"work": {"source": "w.py"}}, **quick)
    project.skip_calibration(CPU)
    ours, theirs = pty.openpty()
    pipeline = project.start("wattsweep", "run", stderr=theirs, process_group=0)
    os.close(theirs)
    output = b""
    while not re.search(rb"\d/\d+ runs, about \d+ \w+ left  Round \d+ of 200", output):
        output += os.read(ours, 4096)
    os.killpg(pipeline.pid, signal.SIGINT)
    with suppress(OSError):  # once the last writer has ended
        while more := os.read(ours, 4096):
            output += more
    os.close(ours)
    assert pipeline.communicate()[0] == ""
    assert pipeline.returncode == 130
    lines = screen_after(output.decode())
    assert r"[bold]said\x1b[2J" in lines
    assert [line for line in lines if "━" in line or line.startswith("Round")] == []
    assert lines[-2].startswith("Interrupted.")
    assert output.rindex(b"\x1b[?25h") > output.rindex(b"\x1b[?25l")  # the cursor is shown


def test_a_wait_for_the_device_is_shown_while_it_lasts(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    project, log = Project(tmp_path), tmp_path / "log"
    project.configure()
    with sampling(CPU) as sampler:
        uuid = sampler.sensor.device_uuid
    with exclusive(uuid), log.open("w") as stderr:
        pipeline = project.start("wattsweep", "run", "probe", stderr=stderr)
        eventually(lambda: f"Waiting for another measurement on {uuid}." in log.read_text())
    pipeline.communicate()
    assert pipeline.returncode == 0


def test_a_search_shows_its_time_left_until_it_has_ended(tmp_path):
    (tmp_path / "probe.json").touch()
    search = SearchProgress(title="k", variants=2000, tried=500, failed=2, elapsed_s=10, left_s=30)
    note_progress(tmp_path, "ab", search)
    status = (follower := progress.Follower(tmp_path)).status()
    assert status.share == 0.25
    assert status.figures == "500/2,000 variants, about 30 s left"
    assert status.log_line.startswith("Tried 500 of 2,000 in 10 s, of which 2 failed. About 30 s")
    note_progress(tmp_path, "ab", search.model_copy(update={"tried": 2000, "left_s": 0}))
    assert follower.status().log_line is None  # the job itself prints the last count
    (tmp_path / "search-ab.done").touch()
    assert follower.status().figures == ""


def test_a_log_gets_whole_lines_and_only_the_first_job_of_a_round(tmp_path):
    follower, path = progress.Follower(tmp_path), tmp_path / progress.JOBS_OUTPUT
    path.write_text("Round 1 of 2: a\nRound 1 of 2: b\nWarmed")
    assert list(follower.new_lines()) == ["Round 1 of 2: a"]
    path.write_text(path.read_text() + " up.\nRound 2 of 2: b\n")
    assert list(follower.new_lines()) == ["Warmed up.", "Round 2 of 2: b"]


@pytest.mark.parametrize(("kind", "is_shown"), [(WorkflowError, True), (RuleException, False)])
def test_only_a_rules_own_failed_command_is_left_to_the_ending(kind, is_shown):
    messages, shown, error = MessageFilter(), [], kind("The command failed.")
    messages.on_error, error.__context__ = shown.append, CalledProcessError(1, "sinfo")
    try:
        raise error
    except kind:
        messages.filter(logging.makeLogRecord({"msg": str(error), "event": "error"}))
    assert shown == ([error] if is_shown else [])


def test_a_plugins_warning_keeps_its_values():
    messages, said = MessageFilter(), []
    messages.say, messages.are_jobs_running = said.append, True
    messages.filter(logging.makeLogRecord({"msg": "Job %s was pre-empted.", "args": (7,)}))
    assert said == ["Job 7 was pre-empted."]
