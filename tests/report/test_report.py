"""The analysis jobs on made-up campaigns whose answers are known."""

import os
import re
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from support.builders import CPU, plan
from support.campaigns import NAME, ROOT, analyse, campaign, page, print_rankings

from wattsweep.analysis import flags
from wattsweep.pipeline.schedule import Schedule
from wattsweep.report import formatting
from wattsweep.report.figures import experiment
from wattsweep.report.tables.ranking import ranking
from wattsweep.report.terminal.campaign import print_ranking
from wattsweep.samples.result_tables import read_results


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(results, ending):
    """Draw the first figure whose file name ends so, and return it."""
    figure = Figure()
    next(plot for plot in experiment.plots(results) if plot.filename.endswith(ending)).draw(figure)
    return figure


def test_tables_and_figures_hold_the_known_answer():
    results = analyse(campaign({"sync": ["event", "none"], "baseline": {"framework": "cuda"}}))
    energy = results.comparisons.query("metric == 'energy_per_launch_j'")
    assert list(energy.ratio) == pytest.approx([1.1] * 4, rel=0.003)
    assert set(zip(energy.test, energy.verdict, strict=True)) == {("paired", "higher")}
    assert ("opencl sync=none n=20", "cuda sync=none n=20") in zip(
        energy.label, energy.baseline, strict=True
    )
    (panel,) = drawn(results, "energy.png").axes
    curves = [line for line in panel.lines if line.get_linestyle() != "None"]
    assert sorted(curve.get_ydata()[1] for curve in curves) == pytest.approx(
        [2, 2, 2.2, 2.2], rel=0.003
    )
    for curve in curves:
        assert list(curve.get_xdata()) == pytest.approx([10, 20])
    assert len(panel.containers) == 4  # one set of error bars per curve


def test_the_page_stands_alone_and_names_stay_text(capsys):
    sitting = campaign({})
    html = page(sitting, draws=True)
    assert html.count('src="data:image/png') == 10  # the map of ratios is drawn by the page itself
    assert html.count('href="data:application/pdf') == len(list(ROOT.glob("figures/*.pdf"))) == 11
    assert html.count("<table>") == html.count(">LaTeX</a>") == html.count(">CSV</a>")
    assert not re.search(r'(src|href)="(?!data:|#)|<b>', html)
    assert "=&lt;b&gt;$\\x$ [red] ../é" in html
    assert "estimated" not in html
    print_rankings()
    out = capsys.readouterr().out
    assert NAME in out
    assert re.search(
        r"1 +cuda +2\.00\d+ ± .* baseline.*\n2 +opencl .*\+(9\.9|10\.\d)%.*higher", out
    )


def test_a_narrow_terminal_keeps_energy_and_verdict(capsys, monkeypatch):
    results = analyse(campaign({}))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_ranking(results)
    out = capsys.readouterr().out
    assert re.search(r"opencl +2\.\d+ ± [\d.]+ J .*higher", out)
    assert " W" not in out


def test_a_pipe_gets_the_same_table_as_a_wide_terminal(capsys, monkeypatch):
    results = analyse(campaign({}))
    print_ranking(results)
    piped = capsys.readouterr().out
    monkeypatch.setenv("COLUMNS", "500")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_ranking(results)
    assert re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out) == piped


def test_an_estimate_is_labelled_in_every_table_and_figure(capsys):
    sitting = campaign({}, estimated=True)
    html = page(sitting)
    for name in ("runs", "summary", "comparisons"):
        assert set(read_results(ROOT / f"{name}.csv").source) == {"estimated"}
    results = analyse(sitting)
    plots = experiment.plots(results)
    assert len(plots) == 10
    for plot in plots:
        assert "estimated" in drawn(results, plot.filename).get_suptitle()
    tables = re.findall(r"(?s)<table>.*?</table>", html)
    with_energy = [table for table in tables if re.search("Energy|energy|Power", table)]
    assert len(with_energy) == 9
    for table in with_energy:
        assert "estimated" in table
    # A cell of flags satisfies that, so the headers of the tables of amounts are checked too.
    headers = re.findall(r"(?s)<thead>.*?</thead>", html.lower())
    of_amounts = [header for header in headers if re.search("energy|power", header)]
    assert len(of_amounts) == 7
    for header in of_amounts:
        assert "estimated" in header
    print_rankings()
    assert "energy (estimated)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("experiment", "settings", "says"),
    [
        ({"framework": "cuda", "size": 10}, {}, "nothing is compared"),
        ({"size": 10}, {"repeats": 1}, "too_few_repeats"),
        ({}, {"energy_method": "counter"}, "no_reading"),
    ],
)
def test_a_thin_campaign_still_gives_a_report(experiment, settings, says):
    html = page(campaign(experiment, **settings), draws=True)
    assert says in html
    assert not re.search(r"[ >+]nan\b", html)


def test_an_unfinished_campaign_says_so(capsys):
    sitting = campaign({})
    for path in ROOT.glob("samples/*cuda*/n20-*"):
        path.unlink()
    assert "unfinished: 5 of 20 runs" in page(sitting)
    print_rankings()
    assert "unfinished: 5 of 20 runs" in capsys.readouterr().out


def test_a_sample_replaced_by_an_older_file_renews_the_analysis():
    sitting = campaign({})
    before = Schedule(sitting).analysis_digest
    os.utime(next(ROOT.glob("samples/*/*.json")), (0, 0))
    assert Schedule(sitting).analysis_digest != before


def test_samples_outrank_a_leftover_probe():
    sitting = campaign({})
    sitting.campaign.record_hardware(plan(device=CPU).hardware)
    assert set(analyse(sitting).runs.framework) == {"cuda", "opencl"}


def test_every_flag_has_its_cause_and_remedy_here_and_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "method.md").read_text()
    assert set(flags.EXPLANATIONS) == set(flags.Flag)
    assert [flag for flag in flags.Flag if f"`{flag}`" not in manual] == []


@pytest.mark.parametrize(
    ("value", "half_width", "text"),
    [
        (2.38412, 0.0403, "2.384 ± 0.040 J"),
        (0.96591, 0.00623, "965.9 ± 6.2 mJ"),
        (9.13454e-4, float("nan"), "913 µJ"),
        (68475.97, 1234, "68.5 ± 1.2 kJ"),
        (float("nan"), float("nan"), "n/a"),
    ],
)
def test_amounts_are_rounded_to_the_precision_earned(value, half_width, text):
    assert formatting.amount(value, half_width, "J") == text


def test_the_page_shows_the_calibration_idle_power_and_compiler_options():
    sitting = campaign({})
    html = page(sitting)
    assert re.search(r"sample_buffer</td>\s*<td[^>]*>20.0</td>\s*<td[^>]*>25.0<", html)
    assert "40.0 to 40.0 W" in html
    assert "cuda options --ftz=false" in html
    summary = analyse(sitting).summary.query("framework == 'cuda' and size == 10")
    assert summary.energy_above_idle_per_launch_j.item() == pytest.approx(0.6, rel=0.005)


def test_a_configuration_whose_baseline_cannot_run_is_not_compared_or_called_a_baseline():
    results = analyse(campaign({"sync": ["graph", "none"], "baseline": {"sync": "graph"}}))
    assert set(results.comparisons.framework) == {"cuda"}
    verdicts = {entry.label: entry.verdict for entry in ranking(results, 10)}
    assert verdicts == {
        "cuda sync=graph": "baseline",
        "cuda sync=none": "equivalent",
        "opencl sync=none": "",
    }
