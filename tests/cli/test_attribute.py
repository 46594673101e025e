import gzip
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from support.builders import TESTS
from support.task_programs import POWERS_W, counter, energy_curve, mix, trace, track

from wattsweep.samples.task_traces import write_trace

REAL = TESTS / "data" / "h200-tasks"
ROWS, EPOCH_S = mix(), 1_770_000_000


def long_csv(**devices):
    return "device,time_s,channel,value\n" + "".join(
        f"{name},{time_s},energy_j,{energy_j}\n"
        for name, rows in devices.items()
        for own in counter(energy_curve(rows)).values()
        for time_s, energy_j in zip(own.time_s, own.value, strict=True)
    )


def dated_log():
    times_s, energy_j = energy_curve(ROWS)
    polls_s = np.arange(0.1, times_s[-1], 0.05)
    mean_w = np.diff(np.interp([polls_s - 0.05, polls_s], times_s, energy_j), axis=0)[0] / 0.05
    stamps = (
        datetime.fromtimestamp(EPOCH_S + t, UTC).isoformat("T", "milliseconds") for t in polls_s
    )
    rows = (f"{stamp}, {w:.2f} W\n" for stamp, w in zip(stamps, mean_w, strict=True))
    return "timestamp, power.draw.instant [W]\n" + "".join(rows)


def table(header, row, rows=ROWS):
    return header + "".join(row(*own[:3]) + "\n" for own in rows)


def starpu(node=lambda name: 1):
    return "Control: WontUse\nJobId: 1\n\nName: sync\nJobId: 2\n\n" + table(
        "",
        lambda n, s, e: (
            f"Name: {n}\nModel: m\nWorkerId: {node(n)}\nMemoryNode: {node(n)}\n"
            f"SubmitTime: 1.0\nStartTime: {1e3 * s + 777:f}\nEndTime: {1e3 * e + 777:f}\n"
        ),
    )


def chrome():
    def event(category, name, start_s, end_s, pid=0):
        times = {"ts": 1e6 * (start_s + 500), "dur": 1e6 * (end_s - start_s)}
        return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": 7, **times, "args": {}}

    events = [{"ph": "M", "name": "process_name", "args": {"name": "python"}}]
    for name, start_s, end_s, _ in ROWS:
        events.append(event("kernel", name, start_s, end_s))
        events.append(event("gpu_user_annotation", name.upper(), start_s, end_s))
        events.append(event("cpu_op", "aten::mm", start_s - 1, end_s - 1, pid=4242))
    return json.dumps({"baseTimeNanoseconds": (EPOCH_S - 500) * 10**9, "traceEvents": events})


LOG = long_csv(gpu0=ROWS)
CSV = table("task,start_s,end_s\n", lambda n, s, e: f"{n},{s:.6f},{e:.6f}")


@pytest.fixture
def attribute(tmp_path, wattsweep_command):
    def run(log, tasks, *options, as_json=True):
        for name, content in (("log", log), ("tasks", tasks)):
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        arguments = [
            tmp_path / "log",
            tmp_path / "tasks",
            *options,
            *(["--json"] if as_json else []),
        ]
        code, out, err = wattsweep_command("attribute", *arguments)
        assert code in (0, 2)
        return err if code else json.loads(out, parse_constant=pytest.fail) if as_json else out

    return run


def powers_w(found):
    assert isinstance(found, dict), found
    return {name: task["power_w"] for name, task in found["tasks"].items()}


@pytest.mark.parametrize("alone", ["reference.csv", "runs.csv"])
def test_a_real_h200s_tasks_match_their_runs_alone(attribute, alone):
    files = [(REAL / f"{name}.csv.gz").read_bytes() for name in ("samples", "tasks")]
    found = attribute(*files, "--alone", REAL / alone)
    reference_w = pd.read_csv(REAL / "reference.csv", index_col="label").power_w.to_dict()
    assert found["r2"] >= 0.98
    assert powers_w(found) == pytest.approx(reference_w, rel=0.04)
    for name, task in found["tasks"].items():
        assert task["alone_power_w"] == pytest.approx(reference_w[name], rel=0.005)
        assert task["flags"] == ""


def test_a_trace_of_the_first_format_opens_with_all_its_tasks(wattsweep_command):
    _, out, _ = wattsweep_command("attribute", TESTS / "data" / "h200-trace-v1.json.gz", "--json")
    tasks = json.loads(out)["tasks"]
    assert sum(task["count"] for task in tasks.values()) == 18_168
    assert [tasks[name]["alone_ratio"] for name in ("matmul", "add")] == pytest.approx(
        [1, 1], abs=0.02
    )


@pytest.mark.parametrize(
    ("log", "tasks"),
    [
        (LOG, CSV),
        (LOG, CSV.partition("\n")[2]),
        (LOG, ("Tasks;;\n" + CSV.replace(",", ";").replace(".", ",")).encode("utf-16")),
        (LOG, table("Name,Start (us),Duration (ms)\n", lambda n, s, e: f"{n},{1e6 * s:.0f},2")),
        (LOG, table("type,name,start_s,end_s\n", lambda n, s, e: f"kernel,{n},{s},{e}")),
        (LOG, starpu()),
        (dated_log(), starpu().replace("\n", "\r\n")),
        (dated_log(), chrome()),
        (dated_log(), gzip.compress(chrome().encode())),
        (
            dated_log(),
            table("task,start,end\n", lambda n, s, e: f"{n},{EPOCH_S + s},{EPOCH_S + e}"),
        ),
        (dated_log(), CSV),
    ],
    ids=lambda _: "",
)
def test_every_form_of_tasks_gives_the_same_powers(attribute, log, tasks):
    found = attribute(log, tasks)
    assert powers_w(found) == pytest.approx(POWERS_W, rel=0.005)
    assert sum(task["count"] for task in found["tasks"].values()) == len(ROWS)


@pytest.mark.parametrize(
    "tasks", [CSV + "gemm,11.600000,1", chrome()[:-40], starpu() + "StartTime: 9"], ids=lambda _: ""
)
def test_a_file_that_was_cut_off_is_read_with_a_warning(attribute, tasks):
    with pytest.warns(UserWarning, match="cut|no end"):
        assert powers_w(attribute(dated_log(), tasks)) == pytest.approx(POWERS_W, rel=0.005)


@pytest.mark.parametrize(
    ("tasks", "warning"),
    [(CSV + CSV, "4800 of 9600 rows repeat"), (CSV + "Total,2,11.6\n", "taken for a summary")],
    ids=["pasted twice", "sums"],
)
def test_rows_that_are_no_tasks_are_left_out_with_a_warning(attribute, tasks, warning):
    with pytest.warns(UserWarning, match=warning):
        found = attribute(LOG, tasks)
    assert powers_w(found) == pytest.approx(POWERS_W, rel=0.005)
    assert sum(task["count"] for task in found["tasks"].values()) == len(ROWS)


@pytest.mark.parametrize("workers", [(",", ","), ("1,7", "1,8")])
def test_tasks_interrupt_each_other_only_on_a_worker_that_they_share(attribute, workers):
    both = [mix(seed, phases=30, pause_s=0.2) for seed in (0, 1)]
    tasks = "task,start_s,end_s,thread,stream\n" + "".join(
        table("", lambda n, s, e, own=own: f"{n},{s},{e},{own}", rows)
        for own, rows in zip(workers, both, strict=True)
    )
    found = attribute(long_csv(gpu0=both[0] + both[1]), tasks)
    assert powers_w(found) == pytest.approx(POWERS_W, rel=0.005)


def test_a_log_of_two_runs_is_not_searched_for_one(attribute):
    log = long_csv(gpu0=[*ROWS, *((n, s + 15, e + 15) for n, s, e, _ in ROWS)])
    assert "equally well" in attribute(log, CSV, "--origin", "auto")
    assert powers_w(attribute(log, CSV, "--origin", "15")) == pytest.approx(POWERS_W, rel=0.005)


def test_suspicious_names_and_devices_are_warned_of(attribute):
    with pytest.warns(UserWarning, match="'GEMM' and 'gemm' are kept apart"):
        attribute(LOG, CSV.replace("gemm", "GEMM", 500))
    tasks = table("task,start_s,end_s,gpu\n", lambda n, s, e: f"{n},{s},{e},3")
    with pytest.warns(UserWarning, match="ran on device 3"):
        attribute(LOG, tasks)
    twice = ["--device", "3=0", "--device", "3=1"]
    assert "Name one" in attribute(long_csv(gpu0=ROWS, gpu1=ROWS), tasks, *twice)


def test_repeats_of_a_type_alone_are_averaged(attribute, tmp_path):
    (tmp_path / "alone").write_text("label,power_w\ngemm,590\ngemm,620\n")
    found = attribute(LOG, CSV, "--alone", tmp_path / "alone")
    assert found["tasks"]["gemm"]["alone_power_w"] == 605


def test_an_energy_of_zero_alone_is_a_failed_reading(attribute, tmp_path):
    (tmp_path / "alone").write_text("label,power_w,energy_per_launch_j\ngemm,600,2\ngemm,600,0\n")
    found = attribute(LOG, CSV, "--alone", tmp_path / "alone")
    assert found["tasks"]["gemm"]["alone_energy_per_task_j"] == 2


def test_a_profiles_annotations_can_be_the_tasks(attribute):
    found = attribute(dated_log(), chrome(), "--category", "gpu_user_annotation")
    assert powers_w(found)["GEMM"] == pytest.approx(600, rel=0.005)


def test_each_device_gets_a_system_of_its_own(attribute):
    second = mix(1, ("gemm", "trsm"))
    log = long_csv(card0=ROWS, card1=second)
    tasks = table("task,start_s,end_s,device\n", lambda n, s, e: f"{n},{s},{e},0")
    tasks += table("", lambda n, s, e: f"{n},{s},{e},1", second)
    found = attribute(log, tasks)
    assert powers_w(found) == pytest.approx(POWERS_W, rel=0.005)
    assert powers_w(found["devices"]["card1"]).keys() == {"gemm", "trsm"}
    assert found["idle_power_w"] == pytest.approx(200, rel=0.005)
    assert attribute(log, tasks, "--device", "0=1")["flags"] == "poor_fit"
    assert "--device card0" in attribute(log, CSV)
    assert list(attribute(log, CSV, "--device", "card0")["devices"]) == ["card0"]


def test_starpus_memory_nodes_are_named_to_the_logs_devices(attribute):
    tasks = starpu(lambda name: int(name != "potrf"))
    assert "--device node1=gpu0" in attribute(LOG, tasks)
    found = attribute(LOG, tasks, "--device", "node0=gpu0", "--device", "node1=gpu0")
    assert powers_w(found)["potrf@node0"] == pytest.approx(200, rel=0.005)


def test_names_stay_text_and_thousands_of_them_can_be_grouped(attribute):
    assert "[red]x[/red]" in attribute(LOG, CSV.replace("gemm", "[red]x[/red]"), as_json=False)
    numbered = table("task,start_s,end_s\n", lambda n, s, e: f"{n}_{s:.3f},{s},{e}")
    assert "--group" in attribute(LOG, numbered)
    groups = [f"--group={name}={name}_*" for name in POWERS_W]
    assert powers_w(attribute(LOG, numbered, *groups)) == pytest.approx(POWERS_W, rel=0.005)


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        ("task,begin\na,1\n", [], "task, start_s and end_s"),
        ("task,start_s,end_s\na,2,1\n", [], "line 2: start_s is 2 and end_s is 1"),
        ("task,start_s,end_s\na,900,901\n", [], "--origin auto"),
        ("task,start_s,end_s\na,3,3\nb,9,9\n", [], "ends when it starts"),
        ("task,start,end\na,2000,2002\nb,9000,9002\n", [], "start_ms,end_ms"),
        (f"task,start,duration\na,{EPOCH_S}000,2\n", [], "duration_ms"),
        ('{"a": 1}', [], "no events"),
        ('{"traceEvents": [{"ph": "X", "ts": "soon"}]}', [], "event 1"),
        ("JobId: 1\nName: a\n", [], "STARPU_FXT_TRACE"),
        (CSV, ["--group", "x=gem"], "Did you mean 'gemm'"),
        (CSV, ["--group", "gemm"], "NAME=TYPE"),
        (CSV, ["--solver", "nnls"], "ols, bounded"),
        (CSV, ["--reading", "sample_buffer"], "energy_counter"),
        (CSV, ["--origin", "noon"], "--origin is 'noon'"),
        (CSV, ["--device", "gpu7"], "gpu0"),
    ],
    ids=lambda _: "",
)
def test_bad_input_is_named_with_its_remedy(attribute, tasks, options, message):
    assert message in attribute(LOG, tasks, *options)


def test_saved_traces_predict_each_other(attribute, tmp_path, wattsweep_command):
    for name, rows in {"a": ROWS, "b": mix(1)}.items():
        tasks = table("task,start_s,end_s\n", lambda n, s, e: f"{n},{s},{e}", rows)
        first = attribute(long_csv(gpu0=rows), tasks, "--save", tmp_path / name)
    assert "never overwritten" in attribute(LOG, CSV, "--save", tmp_path / "a.json")
    paths = sorted(tmp_path.glob("*.trace.json"))
    again = json.loads(wattsweep_command("attribute", paths[1], "--json")[1])
    assert powers_w(again) == pytest.approx(powers_w(first))
    _, out, _ = wattsweep_command("validate", *paths, "--json", "--heat-map", tmp_path / "map.png")
    rows = json.loads(out)
    assert [row["solution"] + row["run"] for row in rows] == ["aa", "ab", "ba", "bb"]
    assert all(row["r2"] > 0.999 and row["mape_pct"] < 0.3 for row in rows)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "--save" in wattsweep_command("validate", paths[0], tmp_path / "log")[2]


def test_traces_with_no_device_in_common_are_refused(tmp_path, wattsweep_command):
    for name in "ab":
        tracks = [track(ROWS).model_copy(update={"name": f"{name}{n}"}) for n in (0, 1)]
        write_trace(tmp_path / f"{name}.trace.json", trace(*tracks))
    code, _, error = wattsweep_command("validate", *tmp_path.glob("*.trace.json"))
    assert code == 2
    assert "no device in common" in error


def test_events_without_an_end_are_counted_in_a_warning(attribute):
    trace = json.loads(chrome())
    last = trace["traceEvents"][-3]
    trace["traceEvents"] += [last | {"ph": "B"}, last | {"dur": -1}]
    with pytest.warns(UserWarning, match="2 of its events have no end"):
        found = attribute(dated_log(), json.dumps(trace))
    assert powers_w(found) == pytest.approx(POWERS_W, rel=0.005)


def test_dated_runs_alone_are_refused_beside_a_log_without_dates(attribute, tmp_path):
    (tmp_path / "alone").write_text(f"label,start_s,end_s\ngemm,{EPOCH_S},{EPOCH_S + 5}\n")
    assert "has dates, and" in attribute(LOG, CSV, "--alone", tmp_path / "alone")
