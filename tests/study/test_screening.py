"""Files that are not what their names say, and runs that have none."""

import json
from pathlib import Path

import pytest
from pydantic import ValidationError
from support.builders import gpu, plan, study
from support.campaigns import ROOT, analyse, campaign, page

from wattsweep.errors import WattsweepError
from wattsweep.pipeline import progress
from wattsweep.pipeline.console import notices
from wattsweep.pipeline.estimates import Estimates
from wattsweep.pipeline.schedule import Schedule
from wattsweep.samples.result_tables import read_results
from wattsweep.samples.round_records import Failure, Round, write_round
from wattsweep.study import missing_runs


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples():
    return list(ROOT.glob("samples/*/*.json"))


def edited(old, new):
    return lambda text: text.replace(old, new)


OTHER_MODEL = edited("Test GPU", "Other GPU")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: text[:-30], "this sample file is truncated or corrupt"),
        (lambda text: "\0" * len(text), "this sample file is truncated or corrupt"),
        (
            lambda _: json.dumps({"format": "theirs", "format_version": 7}),
            "this sample file is truncated or corrupt",
        ),
        (edited('"repeat":', '"repeat":1'), "its content does not match its file name"),
        (edited('"definition":"', '"definition":"0'), "its content does not match its file name"),
        (OTHER_MODEL, "measured on Other GPU, and not on Test GPU"),
        (edited('"estimated":false', '"estimated":true'), "its power is estimated"),
    ],
)
def test_an_unfit_file_is_left_out_then_set_aside_and_measured_again(damage, reason, capsys):
    sitting = campaign({})
    path = samples()[0]  # the first that a search for the campaign's model meets
    path.write_text(damaged := damage(path.read_text()))
    assert len(analyse(sitting).runs) == 19
    assert f"{path.relative_to(ROOT)}: {reason}" in read_results(ROOT / "missing.csv").reason.item()
    assert path.read_text() == damaged

    schedule = Schedule(sitting)
    assert schedule.needs_device
    notices.set_aside_invalid(schedule)
    assert f"{path}: {reason}" in capsys.readouterr().err
    assert [kept.read_text() for kept in ROOT.glob("set-aside/*/*/*")] == [damaged]
    assert [run.path for runs in schedule.rounds.values() for run in runs] == [path]


def test_a_file_as_an_editor_saves_it_is_no_damage():
    sitting = campaign({})
    for path, encoding in zip(samples(), ("utf-8-sig", "utf-16"), strict=False):
        text = json.dumps(json.loads(path.read_text()), indent=2)
        path.write_text(text, encoding, newline="\r\n")
    assert not Schedule(sitting).needs_device


def test_a_newer_file_is_refused_and_stays():
    sitting = campaign({})
    path = samples()[3]
    path.write_text(path.read_text().replace('"format_version":1', '"format_version":2'))
    for attempt in (lambda: Schedule(sitting).needs_device, lambda: analyse(sitting)):
        with pytest.raises(WattsweepError, match=f"{path.name}: format version 2 is newer"):
            attempt()


def test_a_campaign_that_is_mostly_of_another_model_is_not_measured_again():
    sitting = campaign({})
    sitting.campaign.record_hardware(plan().hardware)
    for path in samples()[2:]:
        path.write_text(OTHER_MODEL(path.read_text()))
    with pytest.raises(WattsweepError, match=r"most of .* is from other hardware"):
        _ = Schedule(sitting).needs_device


def test_a_file_that_another_pipeline_has_mended_stays():
    schedule, path = Schedule(campaign({})), samples()[0]
    whole = path.read_text()
    path.write_text("")
    assert schedule.needs_device
    path.write_text(whole)
    notices.set_aside_invalid(schedule)
    assert len(samples()) == 20


def test_the_report_says_why_each_run_is_missing():
    sitting = campaign({})
    runs = {run.repeat: run for run in sitting.plan().runs if run.size == 20}
    for repeat in (1, 2, 3):
        runs[repeat].path.unlink()
    before = Schedule(sitting).analysis_digest
    failure = Failure(key=runs[1].member.key, folder=runs[1].folder, sizes=[20], reason="=<b>oh")
    write_round(ROOT / "sittings/a", Round(repeat=1, failures=[failure], is_finished=True))
    write_round(ROOT / "sittings/a", Round(repeat=2))
    assert Schedule(sitting).analysis_digest != before
    html = page(sitting)
    missing = read_results(ROOT / "missing.csv").sort_values("repeat")
    assert list(missing.reason) == ["=<b>oh", missing_runs.CUT_SHORT, missing_runs.NOT_YET]
    assert ("=&lt;b&gt;oh" in html, ",'=<b>oh," in (ROOT / "missing.csv").read_text()) == (
        True,
    ) * 2


def test_estimates_follow_the_plan_and_then_what_was_observed():
    planned = plan({"framework": "cuda", "size": [10, 20]}, warmup="none", repeats=100)
    runs = planned.runs
    assert Estimates(planned).expected_s(runs) == pytest.approx(200 * 0.35 + 100 * 1.2)
    assert Estimates(planned).round_limit_min(runs[:2]) == 16
    write_round(Path("results/local/sittings/a"), Round(repeat=1, run_s={runs[0].folder: 900}))
    assert Estimates(planned).round_limit_min(runs[:2]) == 15 + 60
    said = progress.announcement(planned, runs[:8], cards=2)
    assert "8 of 200. Rounds: 4.\nExpect about 2.0 h of measuring (60 min on 2 cards)" in said


def test_what_has_hung_gets_time_until_it_gets_through():
    planned = plan({"size": 10})
    first, second = planned.runs[:2]
    hang = Failure(key="k", folder=first.folder, sizes=[10], reason="", is_timeout=True)
    write_round(ROOT / "sittings/a", Round(repeat=1, failures=[hang]))
    assert [Estimates(planned).round_limit_min([run]) for run in (first, second)] == [26, 16]
    write_round(ROOT / "sittings/b", Round(repeat=1, run_s={first.folder: 1}))
    assert Estimates(planned).round_limit_min([first]) == 16


def test_large_arrays_get_more_time():
    small, large = (plan({"kernel": "vector_add", "size": n}, gpu()) for n in ("1M", "512M"))
    assert [Estimates(p).round_limit_min(p.runs[:1]) for p in (small, large)] == [16, 20]


def test_progress_counts_runs_and_rounds_and_says_what_is_left():
    failure = Failure(key="k", folder="f", sizes=[1, 2], reason="")
    records = [Round(repeat=1, measured=98, failures=[failure], elapsed_s=200, is_finished=True)]
    records += [Round(repeat=repeat, measured=25, elapsed_s=50) for repeat in (2, 3)]
    assert progress.status(records, runs=450, rounds=4) == (
        "Progress: 148 of 450 runs, 2 failed. Rounds: 1 done, 2 begun, 1 waiting. "
        "About 5 min left to measure."
    )


def test_a_plan_over_the_limit_is_refused_without_being_listed():
    axes = dict.fromkeys(("clock_mhz", "memory_clock_mhz", "power_limit_w"), "200 steps")
    with pytest.raises(ValidationError, match=r"40,000,000 runs.*250,000.*200 clock_mhz x 200"):
        study(axes | {"framework": "cuda", "size": 8}, clock_control="nvml")
    assert study({"framework": "cuda", "size": list(range(1, 251))}, repeats=1000)


def test_a_failure_is_no_reason_once_its_configuration_has_got_through():
    run = campaign({}).plan().runs[0]
    failure = Failure(key=run.member.key, folder=run.folder, sizes=[run.size], reason="oh")
    write_round(ROOT / "sittings/a", Round(repeat=run.repeat, failures=[failure]))
    later = Round(repeat=run.repeat, run_s={run.folder: 1}, is_finished=True)
    write_round(ROOT / "sittings/b", later)
    assert missing_runs.reasons(ROOT, [run]) == [missing_runs.NOT_YET]


def test_the_tables_of_an_earlier_studys_traces_do_not_stay():
    sitting = campaign({})
    (ROOT / "attribution").mkdir()
    for name in ("summary.csv", "mine.csv"):
        (ROOT / "attribution" / name).write_text("old")
    analyse(sitting)
    assert [path.name for path in ROOT.glob("attribution/*")] == ["mine.csv"]
