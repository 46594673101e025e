"""What the tables, the page and the terminal say of searches whose true answers are known."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from support.browsers import browser_page
from support.campaigns import (
    NAME,
    ROOT,
    analyse,
    campaign,
    measure,
    page,
    print_rankings,
    saved_plan,
)
from support.projects import Project
from support.searched import (
    BASELINE,
    FASTEST,
    TIED,
    WINNER,
    result_of,
    searched,
    searching_plan,
    truth,
)

from wattsweep.analysis.searches import exports
from wattsweep.axes import Configuration
from wattsweep.dashboard.app import create_app
from wattsweep.dashboard.index import Index
from wattsweep.errors import WattsweepError
from wattsweep.pipeline import report_inputs
from wattsweep.pipeline.jobs import aggregate, integrate
from wattsweep.readers.results import t4
from wattsweep.report import search_sentences
from wattsweep.report.terminal import searches as terminal
from wattsweep.samples.result_tables import read_results
from wattsweep.samples.round_records import Failure, Round, write_round
from wattsweep.samples.search_records import write_result
from wattsweep.study import anchors
from wattsweep.study.plan import check_hash

WITH_LIBRARY = {"kernel": ["tiled", "library"]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def outcome(capsys):
    """Return a function that analyses a sitting, and gives its winners and the terminal's words."""

    def run(sitting):
        analyse(sitting)
        print_rankings()
        printed = capsys.readouterr().out
        assert max(map(len, printed.split("\n\n")[-1].splitlines())) <= 100
        assert "nan" not in printed.split()
        return list(table("winners").itertuples()), " ".join(printed.split())

    return run


def table(name):
    return read_results(ROOT / f"{name}.csv")


def only_search():
    (search,) = searching_plan().searches["tune"]
    return search


def test_the_runs_decide_the_winner_and_what_it_saves(outcome):
    (winner,), said = outcome(searched())
    assert (winner.parameters, winner.status, winner.runs) == (WINNER, "confirmed", 5)
    assert (winner.baseline, winner.fastest, winner.ties) == (BASELINE, FASTEST, TIED)
    assert winner.energy_per_launch_j == pytest.approx(900e-6, rel=2e-3)
    assert winner.baseline_saving == pytest.approx(1 - 9 / 40, abs=1e-3)
    assert winner.fastest_saving_ci_low < 1 - 900 / 1000 < winner.fastest_saving_ci_high
    assert winner.fastest_time_change == pytest.approx(9 / 8 - 1, abs=1e-3)
    assert (winner.baseline_verdict, winner.fastest_verdict) == ("lower", "lower")
    ranked = table("comparisons").query(f"parameters == '{WINNER}'").iloc[0]
    assert 1 - ranked.ratio == pytest.approx(winner.baseline_saving)

    assert f"The winner by energy is {WINNER}." in said
    assert "and run it with block=256: -DPAD=0 -DTILE=4 -DUNROLL=2 " in said
    assert f"Against the baseline ({BASELINE}), it saves 77.5% [" in said
    assert "of the energy, and its time is 12.5% higher." in said
    assert "tried all 24 variants in 12 s, and measured the power of 12." in said
    assert "6 did not compile. Outputs were checked only against one another." in said
    assert "against its worst: TILE 75%, UNROLL 10%, PAD 0.4%." in said
    assert "What to choose" not in said

    assert (ROOT / "winners/tune.flags").read_text() == "-DPAD=0 -DTILE=4 -DUNROLL=2\n"
    record = json.loads((ROOT / "winners/tune.json").read_text(), parse_constant=pytest.fail)
    assert record["parameters"] == {"PAD": 0, "TILE": 4, "UNROLL": 2}
    assert (record["ties"], record["rival"], record["runs"]) == ([TIED], None, 5)


def test_every_trial_has_a_row_and_a_t4_result():
    analyse(searched())
    trials = table("search").set_index("parameters")
    assert list(trials["order"]) == list(range(1, 25))
    assert set(trials.index[trials["finalist"]]) == set(table("runs")["parameters"])
    assert list(trials["chosen_as"][[BASELINE, WINNER, FASTEST]]) == ["baseline", "best", "fastest"]
    assert trials["energy_per_launch_j"][TIED] == pytest.approx(9e-6 * 100.4 * 0.9)
    assert trials.query("param_TILE == '2'")["energy_per_launch_j"].count() == 0
    failed = trials.query("status == 'does_not_compile'")
    assert failed["time_per_launch_s"].count() == 0
    assert failed["reason"].iloc[0].endswith("too large\\r\n  1 error, \\x1b[0m")
    assert "\"'=fill.cu(1)" in (ROOT / "search.csv").read_text()

    path = ROOT / "t4/tune.json"
    results = json.loads(path.read_text())["results"]
    assert [r["invalidity"] for r in results] == ["correct"] * 18 + ["compile"] * 6
    assert results[0]["configuration"] == {"PAD": 0, "TILE": 1, "UNROLL": 1}
    assert all({"configuration", "times", "correctness"} <= r.keys() for r in results)
    with pytest.warns(UserWarning, match="6 of 24 configurations failed"):
        read, parameters = t4.read_results(path, path.read_text())
    assert (len(read), parameters) == (18, ["pad", "tile", "unroll"])


def test_a_parameter_gets_no_credit_for_another_that_the_search_paired_it_with(outcome):
    """PAD=1 is tried with TILE=4 only, so its trials are on average far better than the others."""
    trials = [
        trial
        for trial in result_of(only_search()).trials
        if "PAD=0" in trial.configuration.parameters or "TILE=4" in trial.configuration.parameters
    ]
    changes = {"trials": trials, "ended_by": "budget", "variants": 1500, "is_counted": False}
    _, said = outcome(searched({"search": "time"}, changes=changes))
    factors = table("search_factors").set_index("factor")
    assert list(factors["typical_saving"]) == pytest.approx([0.75, 0.2, 0])
    assert list(factors["cases"]) == [3, 4, 3]
    assert "tried 15 of about 1,500 variants (1%)" in said
    assert "It ended when its budget was spent." in said


@pytest.mark.parametrize(
    ("experiment", "parameters", "words"),
    [
        ({"search": "time"}, FASTEST, "It is itself the fastest variant."),
        ({"search": "edp"}, FASTEST, "it saves 95.0% ["),
        ({"max_slowdown": "5%"}, FASTEST, "5% slower than the fastest). These do not: "),
        ({"search": "edp", "max_power_w": 110}, WINNER, f"These do not: {FASTEST}."),
        ({"baseline": {"TILE": 4, "UNROLL": 2}}, WINNER, "It is itself the baseline."),
        ({"baseline": {"TILE": 4, "UNROLL": 2, "PAD": 1}}, WINNER, "is equivalent to the baseline"),
    ],
)
def test_the_winner_follows_the_objective_and_the_limits(outcome, experiment, parameters, words):
    (winner,), said = outcome(searched(experiment))
    assert (winner.parameters, winner.status) == (parameters, "confirmed")
    assert words in said


def test_there_is_no_winner_and_there_are_no_flags_if_nothing_keeps_to_a_limit(outcome):
    analyse(searched())
    (winner,), said = outcome(searched({"max_power_w": 50}))
    assert (winner.status, winner.parameters, winner.label) == ("beyond_limits", "", "")
    assert (winner.baseline, winner.fastest) == ("", "")
    assert winner.least_peak_power_w == pytest.approx(100, rel=0.01)
    assert "no finalist is known to keep to the limits (power of at most 50 W)" in said
    assert [path.name for path in (ROOT / "winners").iterdir()] == ["tune.json"]


def test_a_tie_that_only_scatter_leaves_open_is_not_passed_off_as_a_result(outcome):
    (winner,), said = outcome(searched(repeats=2, jitter=0.1))
    assert winner.greatest_tie_excess > 0.01
    assert "The runs scatter too much to tell it from these" in said
    assert "confirmed by" not in said


@pytest.mark.parametrize(
    ("ties", "expected"),
    [
        (TIED, f"tell it from {TIED}, whose mean energy is 3.0% higher."),
        (
            f"{TIED}; {FASTEST}",
            f"these, whose mean energy is up to 3.0% higher: {TIED}; {FASTEST}.",
        ),
    ],
)
def test_one_open_tie_and_several_are_each_named_in_a_whole_sentence(capsys, ties, expected):
    analyse(searched())
    table("winners").assign(ties=ties, greatest_tie_excess=0.03).to_csv(
        ROOT / "winners.csv", index=False
    )
    print_rankings()
    assert expected in " ".join(capsys.readouterr().out.split())


def test_a_winner_without_a_rival_is_said_to_have_had_none(outcome):
    only = only_search().first
    (winner,), said = outcome(searched(changes={"finalists": [only], "fastest": only}))
    assert (winner.parameters, winner.finalists) == (BASELINE, 1)
    assert "It is itself the baseline and the fastest variant. It was the only finalist" in said


def test_one_repeat_confirms_nothing(outcome):
    (winner,), said = outcome(searched(repeats=1))
    assert (winner.status, winner.baseline_verdict, winner.ties) == ("untested", "inconclusive", "")
    assert "It is not confirmed: one run allows no test." in said
    assert "saves" not in said
    assert "winner" not in said


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        ("*TILE=4-UNROLL=4*/*-r2.json", "not confirmed: the finalists and the baseline lack 1 "),
        ("*TILE=4-UNROLL=4*/*", f"cannot be compared with the fastest variant ({FASTEST})"),
        ("*TILE=1*/*", f"cannot be compared with the baseline ({BASELINE}), which has no valid"),
        ("tiled*/*", "There is no winner, since no finalist has a valid run."),
    ],
)
def test_missing_runs_leave_a_search_unconfirmed(outcome, lost, words):
    sitting = searched(more={"other": {"kernel": "gemm_naive", "size": 10}})
    for path in ROOT.glob(f"samples/{lost}"):
        path.unlink()
    (winner,), said = outcome(sitting)
    assert winner.status == "runs_missing"
    assert words in said
    assert "confirmed by" not in said
    assert list(table("choices")["kernel"]) == ["gemm_naive"]


def test_a_later_sitting_at_another_level_leaves_the_winners_own_figures_alone(outcome):
    sitting = searched()
    for lost in ROOT.glob("samples/*TILE=1*/*"):
        lost.unlink()

    def higher_load(run):
        time_s, power_w = truth(run.configuration)
        return 1.2 * power_w, round(1 / time_s)

    (winner,), _ = outcome(measure(sitting.plan(), higher_load, sitting="t"))
    assert "anchor" in set(table("runs")["role"])
    assert winner.energy_per_launch_j == pytest.approx(900e-6, rel=2e-3)
    assert winner.baseline_saving == pytest.approx(1 - 9 / 40, abs=2e-3)


def test_a_finalist_that_failed_its_check_in_one_round_cannot_win(outcome):
    sitting = searched()
    run = next(r for r in sitting.plan().runs if r.configuration.parameters == WINNER)
    check = check_hash(sitting.plan().kernel(run.configuration))
    failure = Failure(key="", folder=run.folder, sizes=[64], reason="wrong", invalid_under=check)
    write_round(sitting.folder, Round(repeat=run.repeat, failures=[failure]))
    run.path.unlink()
    (winner,), said = outcome(sitting)
    assert (winner.parameters, winner.status) == (TIED, "confirmed")
    assert f"gave another output than the rest in their runs: {WINNER}." in said
    assert anchors.pending(sitting.plan(), "later") == []


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [([9, 1, 1, 1], (TIED, "confirmed")), ([1, 2, 3, 4], ("", "invalid"))],
)
def test_a_finalist_whose_output_differs_cannot_win(outcome, outputs, expected):
    sitting = searched()
    values = dict(zip((WINNER, TIED, FASTEST, BASELINE), outputs, strict=True))
    for run in (run for run in sitting.plan().runs if run.repeat == 1):
        found = {"dtype": "int32", "elements": 64, "inputs": ""}
        found["values"] = [values[run.configuration.parameters]]
        sample = json.loads(run.path.read_text()) | {"fingerprints": {"out": found}}
        run.path.write_text(json.dumps(sample))
    (winner,), said = outcome(sitting)
    assert (winner.parameters, winner.status) == expected
    assert "These finalists cannot win" in said


def test_each_size_has_its_own_baseline(outcome):
    planned = searching_plan({"size": [64, 128]})
    for search, parameters in zip(planned.unsearched.values(), (BASELINE, FASTEST), strict=True):
        baseline = replace(search.first, parameters=parameters)
        write_result(search.path, result_of(search, baseline=baseline))
    winners, _ = outcome(searched({"size": [64, 128]}))
    assert [winner.baseline for winner in winners] == [BASELINE, FASTEST]


def test_a_baseline_of_another_kernel_that_beats_the_winner_is_said_to(outcome):
    sitting = searched(WITH_LIBRARY | {"baseline": {"kernel": "library"}}, estimated=True)
    (winner, _), said = outcome(sitting)
    assert (winner.parameters, winner.baseline) == (WINNER, "library")
    assert winner.baseline_verdict == "higher"
    assert winner.baseline_saving == pytest.approx(1 - 900 / 600, abs=0.005)
    assert "It loses to the baseline (library): its estimated energy is +" in said
    assert "tune: library" not in said
    assert "µJ (estimated)" in said
    assert table("search")["estimated"].all()
    assert '"value": "estimated"' in (ROOT / "t4/tune.tiled.json").read_text()


def test_each_search_of_an_experiment_has_its_winner_and_its_rival(outcome):
    winners, said = outcome(searched(WITH_LIBRARY | {"size": [64, 128]}))
    assert [(w.search, w.size, w.rival, w.rival_verdict) for w in winners] == [
        ("tune.tiled-n64", 64, "library", "higher"),
        ("tune.tiled-n128", 128, "library", "higher"),
        ("tune.library-n64", 64, f"tiled {WINNER}", "lower"),
        ("tune.library-n128", 128, f"tiled {WINNER}", "lower"),
    ]
    assert said.count("It loses to the best of the other searches (library)") == 2
    shown = report_inputs.searches(saved_plan(), ROOT)
    assert list(search_sentences.headlines(shown)) == ["4 of 4 searches have a confirmed winner."]


def test_flags_hold_only_macros_and_a_shell_reads_them_as_they_are():
    names = [f"A_LONG_PARAMETER_{number}" for number in range(8)]
    parameters = " ".join([*(f"{name}=$HOME;'" for name in names), "warps=4"])
    variant = Configuration("k", "cuda", "f32", "none", "16x8", "1410", parameters=parameters)
    result = result_of(only_search(), macros={variant.key: dict.fromkeys(names, "$HOME;'")})
    assert exports.other_settings(result, variant) == "block=16x8 clock=1410 warps=4"
    shown = terminal._continued(exports.compiler_flags(result, variant))
    assert max(map(len, shown.splitlines())) <= 100
    read = subprocess.check_output(f"printf '%s\\n' {shown}", shell=True, text=True)
    assert read.split() == [f"-D{name}=$HOME;'" for name in names]


def test_one_job_reports_on_searches_with_two_figures_and_keeps_users_text_as_text(tmp_path):
    searched(more={NAME: {"kernel": "library", "size": 64, "search": "time"}})
    ended = Project(tmp_path).call("wattsweep", "run", "report")
    assert f"  The winner by energy is {WINNER}.\n" in ended.stdout
    assert "Report: results/local/report.html" in ended.stdout
    jobs = {log.stem for log in ROOT.glob("sittings/*/[!s]*.log")}
    assert jobs == {"integrate", "report_searches"}
    figures = sorted(path.name for path in ROOT.glob("figures/*.png"))
    assert figures == ["tune-front.png", "tune-progress.png"]
    with browser_page((ROOT / "report.html").resolve().as_uri()) as shown:
        section = shown.locator("#search-tune")
        assert section.locator("p").first.inner_text() == f"The winner by energy is {WINNER}."
        assert section.locator("code").first.inner_text() == "-DPAD=0 -DTILE=4 -DUNROLL=2"
        assert section.locator("img").evaluate_all("all => all.map(i => i.width > 500)") == [1, 1]
        assert '"<b>tile</b>" is too large' in section.text_content()
        assert NAME in shown.locator("#winners").inner_text()
        assert shown.locator("b, #factors, #choices").count() == 0


def test_a_pack_and_the_dashboard_show_the_same_winner(wattsweep_command, monkeypatch):
    monkeypatch.setattr("wattsweep.report.page.search_plots", lambda _: [])
    monkeypatch.setattr("wattsweep.pipeline.jobs.plot.plot", lambda *_: None)
    page(searched())
    served = create_app(Index(Path("results").resolve())).test_client()
    assert f">{WINNER}<" in served.get("/campaign/local").text
    patterns = ("*.csv", "*.html", "t4/*", "winners/*")

    def outputs(folder):
        return {p.relative_to(folder): p.read_bytes() for one in patterns for p in folder.glob(one)}

    expected = outputs(ROOT)
    wattsweep_command("pack", "local", "-o", "tuned.zip")
    shutil.rmtree("results")
    code, out, _ = wattsweep_command("report", "tuned.zip")
    assert code == 0
    assert f"The winner by energy is {WINNER}." in out
    assert outputs(Path("reports/tuned")) == expected


@pytest.mark.parametrize("damage", [lambda t: t[:-99], lambda t: t.replace("PAD=1", "PAD")])
def test_a_damaged_result_is_named_with_the_remedy(damage):
    integrate.integrate(searched())
    path = only_search().path
    path.write_text(damage(path.read_text()))
    with pytest.raises(WattsweepError, match=f"{path.name}: .* corrupt. Restore it from a copy"):
        aggregate.aggregate(saved_plan(), ROOT)


def test_a_search_without_a_result_is_named(outcome):
    sitting = searched(more={"other": {"kernel": "gemm_naive", "size": 10}})
    only_search().path.write_text("{")
    winners, said = outcome(sitting)
    assert winners == []
    assert f"{only_search().path.name} is truncated or corrupt. Run the pipeline again" in said
    assert "A search of tune has no result" in page(sitting)
    shutil.rmtree(ROOT / "samples")
    with pytest.raises(WattsweepError, match="A search of tune has no result"):
        integrate.integrate(sitting)


def test_a_later_study_without_searches_keeps_none_of_their_outputs():
    analyse(searched())
    analyse(campaign({}))
    left = {path.stem for path in ROOT.iterdir()}
    assert left & {"search", "search_factors", "t4", "winners"} == set()
    assert "searches" in left
