"""How rounds are divided into parts and jobs, and how long those are expected to take."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support.builders import gpu, plan, sample, series
from support.campaigns import RESPONSE, ROOT, analyse

from wattsweep.pipeline import parts as splitting
from wattsweep.pipeline.kernel_jobs import read_job, read_part, write_parts
from wattsweep.pipeline.parts import Places, lay_out
from wattsweep.pipeline.sitting import Sitting
from wattsweep.pipeline.time_left import TimeLeft
from wattsweep.report import remarks
from wattsweep.report.tables.ranking import ranking
from wattsweep.samples.record import Marks, write_sample
from wattsweep.samples.result_tables import read_results
from wattsweep.samples.round_records import Failure, Round, read_rounds, write_round
from wattsweep.samples.run_times import RunTime, note_run_time
from wattsweep.study import anchors, missing_runs
from wattsweep.study.plan import Plan

GEMMS = {"kernel": ["gemm_naive", "gemm_shared"], "precision": ["f64", "f32"]}
ADDS = {"kernel": "vector_add", "size": 1024, "occupancy": False}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def laid_out(planned, count=1, are_allocations=False):
    rounds = {repeat: anchors.pending(planned, "s", repeat) for repeat in planned.repeats}
    return lay_out(planned, "s", rounds, Places(count, are_allocations))


def cases(part):
    return {(run.configuration, run.size) for run in part.runs}


def test_on_one_card_a_round_is_one_part_and_its_jobs_keep_the_seeded_order():
    planned = plan(GEMMS, repeats=3)
    parts = laid_out(planned)
    assert [part.name for part in parts] == ["round1-1", "round2-1", "round3-1"]
    assert [part.after for part in parts] == [None, "round1-1", "round2-1"]
    assert [run for part in parts for run in part.runs] == planned.runs
    assert [job.is_last for job in parts[0].jobs] == [False] * 7 + [True]


def test_a_job_holds_all_variants_shuffled_and_each_with_ascending_sizes():
    planned = plan(ADDS | {"framework": "cuda", "per_thread": [1, 2, 4, 8], "size": [64, 128]})
    jobs = [job for part in laid_out(planned) for job in part.jobs]
    assert [job.name for job in jobs] == ["vector_add-cuda-f64-event-256-default-default"] * 5
    assert {tuple(run.size for run in job.runs) for job in jobs} == {(64, 128) * 4}
    orders = {tuple(run.configuration.parameters for run in job.runs[::2]) for job in jobs}
    assert len(orders) > 3
    assert {len(set(order)) for order in orders} == {4}


def test_every_axis_and_the_control_have_jobs_of_their_own():
    axes = {"framework": "cuda", "clock_mhz": 900, "power_limit_w": 300, "input": "zeros"}
    planned = plan(axes | {"input_sets": [1, 2]}, clock_control="nvml", control=True, repeats=1)
    (part,) = laid_out(planned)
    assert sorted(job.name.removeprefix("gemm_naive-cuda-f64-event-256-") for job in part.jobs) == [
        *("900-300W+zeros", "900-300W+zeros+control", "900-300W+zeros+sets_2")
    ]
    write_parts(Path("s"), [part])
    assert read_part(Path("s/round1-1")) == part
    assert [read_job(Path("s/round1-1"), job.name) for job in part.jobs] == part.jobs


def test_spare_cards_take_whole_sizes_so_that_no_run_is_repeated():
    planned = plan(GEMMS, repeats=2)
    parts = laid_out(planned, 4)
    assert [(part.jobs[0].card, part.after) for part in parts] == [(n, None) for n in range(4)]
    assert [len({run.size for run in part.runs}) for part in parts] == [3] * 4
    assert Counter(run for part in parts for run in part.runs) == Counter(planned.runs)
    assert {job.sitting for part in parts for job in part.jobs} == {"s"}


@pytest.mark.parametrize(("places", "expected"), [(1, 5), (8, 5), (10, 10), (50, 15), (10**6, 15)])
def test_the_default_study_is_a_few_allocations_however_many_are_allowed(places, expected):
    planned = plan(GEMMS | {"sync": ["event", "none"]})
    assert len(laid_out(planned, places, are_allocations=True)) == expected


def test_a_short_round_of_one_size_stays_whole():
    assert len(laid_out(plan(GEMMS | {"size": 64}, repeats=2), 50, are_allocations=True)) == 2


def test_fifty_nodes_share_a_large_study_evenly():
    planned = plan(ADDS | {"block_size": list(range(1, 401)), "baseline": {"framework": "cuda"}})
    parts = laid_out(planned, 50, are_allocations=True)
    assert len(parts) == 50
    assert {len(part.jobs) for part in parts} == {80, 81}


@pytest.mark.parametrize("seed", range(25))
def test_any_split_measures_each_run_once_and_beside_its_baseline(seed, monkeypatch):
    generator = random.Random(seed)
    monkeypatch.setattr(splitting, "MOST_JOBS", most_jobs := generator.choice([4, 9, 200]))
    monkeypatch.setattr(splitting, "_LEAST_CONFIGURATION_PART_S", generator.choice([1, 60]))

    def experiment():
        axes = {"block_size": [32, 64, 128, 256], "per_thread": [1, 2, 4], "size": [64, 128, 256]}
        axes |= {"framework": ["cuda", "opencl"], "precision": ["f64", "f32"]}
        axes = {k: generator.sample(v, generator.randint(1, len(v))) for k, v in axes.items()}
        named = generator.sample(["block_size", "per_thread", "framework"], generator.randrange(3))
        return ADDS | axes | {"baseline": {axis: axes[axis][-1] for axis in named}}

    experiments = {name: experiment() for name in "ab"[: generator.randint(1, 2)]}
    planned = plan(experiments=experiments, repeats=2, control=generator.random() < 0.5)
    parts = laid_out(planned, generator.choice([1, 4, 16]), are_allocations=True)
    runs = [run for part in parts for run in part.runs]
    assert Counter(run for run in runs if not run.is_anchor) == Counter(planned.runs)
    assert len({run.path for run in runs}) == len(runs)
    for part in parts:
        assert sum(not all(run.is_anchor for run in job.runs) for job in part.jobs) <= most_jobs
        for run, sweep in ((run, sweep) for run in part.runs for sweep in planned.sweeps):
            base = sweep.twins.get(run.configuration)
            if base and not run.is_anchor and run.size in sweep.sizes[base]:
                assert (base, run.size) in cases(part)
        for run in (run for run in part.runs if run.member.is_control):
            assert any(one.folder == run.folder and one.role == "run" for one in part.runs)


def measured(planned, cost, sitting="s", places=1, parts=range(1, 9), level=1):
    """Write made-up samples of these parts. Each one's card draws 5% more than the one before."""
    rounds = {repeat: anchors.pending(planned, sitting, repeat) for repeat in planned.repeats}
    laid = lay_out(planned, sitting, rounds, Places(places, are_allocations=True))
    generator, real = np.random.default_rng(0), sample()
    for job in (job for part in laid for job in part.jobs if job.part in parts):
        for run in job.runs:
            power_w = 100 * cost(run.configuration) * level * 1.05**job.part
            power_w *= generator.normal(1, 2e-4)
            named = ("configuration", "size", "repeat", "role", "definition")
            made_up = {key: getattr(run, key) for key in named} | {
                "sitting": job.sitting,
                "device": gpu(),
                "sensor": real.sensor.model_copy(update={"device_uuid": f"GPU-{job.part}"}),
                "calibration": {"power_w": RESPONSE},
                "marks": Marks(load_start_s=0, start_s=1, end_s=2, launches=1000),
                "readings": {"power_w": series(np.arange(0, 2, 0.02), power_w)},
            }
            write_sample(run.path, real.model_copy(update=made_up))
    return Sitting(name=sitting, study=planned.study)


@pytest.mark.parametrize("is_resumed", [False, True])
def test_parts_on_unlike_cards_give_paired_verdicts_and_the_true_winner(monkeypatch, is_resumed):
    monkeypatch.setattr(splitting, "MOST_JOBS", 3)
    factors = dict.fromkeys(range(100, 109), 1.02) | {100: 1.0, 101: 1.03, 108: 0.97}
    planned = plan(ADDS | {"framework": "cuda", "block_size": list(factors)}, repeats=3)

    def cost(configuration):
        return factors[int(configuration.block_size)]

    if is_resumed:  # the last part of each round was still in the queue
        measured(planned, cost, "earlier", parts=(1, 2))
    results = analyse(measured(planned, cost, level=1.1))
    energy = results.comparisons.query("metric == 'energy_per_launch_j'").set_index("block_size")
    assert set(zip(energy.test, energy.pairs, strict=True)) == {("paired", 3)}
    assert list(energy.ratio.sort_index()) == pytest.approx(list(factors.values())[1:], abs=1e-3)
    (choice,) = read_results(ROOT / "choices.csv").to_dict("records")
    assert (choice["label"], choice["verdict"]) == ("block=108", "lower")
    ranks = [row.label for row in ranking(results, 1024)]
    assert (ranks[:2], ranks[-1]) == (["block=108", "block=100"], "block=101")
    factor = read_results(ROOT / "factors.csv").iloc[0]
    assert (factor.saving, factor.verdict) == (
        pytest.approx(1 - 97 / 103, abs=1e-3),
        "inconclusive",
    )
    assert "each with some of the configurations" in remarks.gpu_notice(results)
    assert anchors.pending(Plan(planned.study, planned.hardware), "later") == []


def test_a_sweep_of_clocks_stays_on_one_card_and_finds_its_best(monkeypatch):
    monkeypatch.setattr(splitting, "MOST_JOBS", 7)
    axes = {"framework": "cuda", "block_size": [32, 64, 96], "baseline": {"block_size": 32}}
    clocks = {"clock_mhz": ["default", 900, 1000, 1100]}
    planned = plan(ADDS | axes | clocks, repeats=3, clock_control="nvml")
    analyse(measured(planned, lambda one: {"default": 1, "1000": 0.96}.get(one.clock_mhz, 1.01)))
    optima = read_results(ROOT / "optima.csv").query("objective == 'energy'")
    assert list(optima.clock_mhz) == ["1000"] * 3
    assert list(optima.saving) == pytest.approx([0.04] * 3, abs=1e-3)


def test_the_report_says_that_sizes_ran_on_different_cards():
    results = analyse(measured(plan(GEMMS, repeats=2), lambda _: 1, places=4))
    assert "2 cards, each with some of the sizes" in remarks.gpu_notice(results)


def test_what_has_hung_goes_last_until_it_gets_through():
    planned = plan(ADDS | {"per_thread": [1, 2]}, repeats=1)
    first = planned.runs[0]
    hang = Failure(key="k", folder=first.folder, sizes=[1024], reason="", is_timeout=True)
    write_round(ROOT / "sittings/a", Round(repeat=1, failures=[hang]))
    assert laid_out(planned)[0].runs == [*planned.runs[2:], planned.runs[1], first]
    write_round(ROOT / "sittings/b", Round(repeat=1, run_s={first.folder: 1}))
    assert laid_out(planned)[0].runs == planned.runs


def test_one_parts_success_does_not_hide_anothers_failure():
    small, large = plan({"framework": "cuda", "size": [10, 20]}, repeats=1).runs
    failure = Failure(key=small.member.key, folder=small.folder, sizes=[10], reason="oh")
    write_round(ROOT / "sittings/a", Round(repeat=1, failures=[failure], is_finished=True))
    write_round(ROOT / "sittings/a", Round(repeat=1, part=2, measured=1, run_s={small.folder: 1}))
    assert [record.measured for record in read_rounds(ROOT / "sittings/a")] == [1]
    assert missing_runs.reasons(ROOT, [small, large]) == ["oh", missing_runs.CUT_SHORT]


@pytest.mark.parametrize("cards", [1, 2])
def test_the_time_left_is_within_30_percent_once_each_size_has_been_seen(cards):
    """The largest size takes six times as long as the others, and each first compile 3 s."""
    planned = plan(GEMMS | {"size": [64, 128, 256, 4096]}, repeats=4)
    parts, generator = laid_out(planned, cards), random.Random(1)
    events, clocks_s, compiled = [], [0.0] * cards, set()
    for job in (job for part in parts for job in part.jobs):
        for run in job.runs:
            is_first = run is job.runs[0]
            wall_s = (2 if run.size == 4096 else 0.33) * generator.uniform(0.9, 1.1) + is_first
            compiling_s = 3 if is_first and run.folder not in compiled else 0
            compiled.add(run.folder)
            clocks_s[job.card] += wall_s + compiling_s
            time = RunTime(
                sample=str(run.path), wall_s=wall_s, compiling_s=compiling_s, is_first=is_first
            )
            events.append((clocks_s[job.card], job, time, job.is_last and run is job.runs[-1]))
    time_left, records, ratios = TimeLeft(planned, parts, Path()), {}, []
    for now_s, job, time, ends_part in sorted(events, key=lambda event: event[0]):
        Path(job.part_name).mkdir(exist_ok=True)
        note_run_time(Path(job.part_name), time)
        records[job.part_name] = Round(repeat=job.repeat, part=job.part, is_finished=ends_part)
        if 8 < now_s < max(clocks_s) - 10:
            ratios.append(time_left.update(list(records.values())) / (max(clocks_s) - now_s))
    assert len(ratios) > 90
    assert ratios == pytest.approx([1] * len(ratios), abs=0.3)


def test_an_earlier_sitting_knows_better_than_a_quick_variant_how_slow_another_is():
    planned = plan(ADDS | {"framework": "cuda", "per_thread": [1, 2, 4]}, repeats=1)
    (part,) = laid_out(planned)
    for sitting, walls_s in (("a", [1, 0.3, 9]), ("b", [1, 0.3])):
        Path(sitting, part.name).mkdir(parents=True)
        for run, wall_s in zip(part.runs, walls_s, strict=False):
            time = RunTime(sample=str(run.path), wall_s=wall_s, is_first=run is part.runs[0])
            note_run_time(Path(sitting, part.name), time)
    assert TimeLeft(planned, [part], Path("b")).update([Round(repeat=1)]) == 9
