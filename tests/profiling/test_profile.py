"""`wattsweep profile` on programs that use a stand-in for CUDA and CUPTI. It idles at 100 W."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import machines

from wattsweep.samples.profile_record import read_profile

pytestmark = pytest.mark.alone

PRELUDE = """\
import ctypes, os, subprocess, sys, threading, time
from cuda_program import *
with open("runs", "a") as runs:
    print("run", file=runs)
gemm, add = Kernel(b"sgemm", 800), Kernel(b"vector_add", 300)
"""


@pytest.fixture(scope="session")
def toolkit(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("toolkit") / "lib64").mkdir()
    command = ["cc", "-shared", "-fPIC", "cupti.c", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, cwd=machines.STANDINS, check=True)
    for name in ("libcupti.so.13", "libcheckpoint.so"):
        (folder / name).symlink_to("libcuda.so.1")
    return folder.parent


@pytest.fixture
def profile(gpus, toolkit, monkeypatch, tmp_path):
    """Return a function that profiles a program's text, and gives the ended command."""
    gpus("nvidia")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(toolkit / "lib64"))
    monkeypatch.setenv("CUDA_PATH", str(toolkit))
    monkeypatch.setenv("NVML_LACKS", "buffer,instant,average")
    monkeypatch.chdir(tmp_path)

    def run(text, *options, status=0):
        Path("program.py").write_text(PRELUDE + textwrap.dedent(text))
        command = [sys.executable, "-m", "wattsweep", "profile", *map(str, options), "--"]
        ended = subprocess.run(
            [*command, sys.executable, "program.py"], capture_output=True, text=True, timeout=90
        )
        assert ended.returncode == status, ended.stderr
        return ended

    return run


def written():
    return read_profile(Path("profile.json"))


def outcomes():
    return {kind.name: kind.why_not_replayed or bool(kind.replay) for kind in written().kinds}


def runs():
    return len(Path("runs").read_text().split())


def test_each_kernel_gets_its_energy_and_the_program_keeps_its_result(profile):
    ended = profile(
        """
        for step in range(150):
            with nvtx_range("step"):
                with nvtx_range(f"aten::mm, seq = {step}, op_id = 7"):
                    gemm(3e-3, is_configured=True)
                    gemm(3e-4, is_configured=True)
                add(2e-3)
            cuda.cuMemcpyHtoDAsync_v2(None, None, 100_000)
        cuda.cuCtxSynchronize()
        print("sum", device[0])
        with open("results", "a") as results:
            print(device[0], file=results)
        """,
        "--json",
    )
    assert ended.stderr.index("The command will run twice") < ended.stderr.index("sum 450")
    assert ended.stderr.count("sum 450") == 1
    assert Path("results").read_text().split() == ["450", "450"]
    answer, observed = json.loads(ended.stdout), written()
    energies_j = {row["name"]: row["energy_j"] for row in answer["kernels"]}
    assert energies_j["sgemm"] == pytest.approx(150 * 3.3e-3 * 900, rel=0.05)
    assert energies_j["vector_add"] == pytest.approx(150 * 2e-3 * 400, rel=0.05)
    assert abs(answer["unexplained_share"]) < 0.05
    replayed_s = [kind.replay.busy_s / kind.replay.launches for kind in observed.kinds[:3]]
    assert replayed_s == pytest.approx([3e-3, 2e-3, 3e-4], rel=1e-3)
    assert (observed.kinds[3].name, observed.kinds[3].launches) == ("copy from the host", 150)
    assert {tuple(one.path): one.launches for one in observed.ranges} == {
        ("step", "aten::mm"): {0: 150, 2: 150},
        ("step",): {1: 150},
    }


def test_once_replays_graphs_beside_another_thread_and_nothing_that_cannot_be_restored(profile):
    ended = profile(
        """
        shared, mapped = Kernel(b"shared", 1), Kernel(b"mapped", 1)
        talking, late = Kernel(b"ncclDevKernel_AllReduce", 1), Kernel(b"late", 1)
        beside_host, beside_malloc = Kernel(b"beside_host", 1), Kernel(b"beside_malloc", 1)
        step = graph_of((add, 1e-3, device), (gemm, 1e-3, device), (shared, 5e-4, managed),
                        (late, 5e-4, device))
        other = graph_of((None, 0, device), (beside_host, 5e-4, device))
        third = graph_of((None, 0, None), (beside_malloc, 5e-4, device))
        def work():
            for _ in range(300):
                mapped(5e-4, host)
                talking(5e-4, (c_int * 1).from_buffer(device, 4))
                time.sleep(3e-3)
        (thread := threading.Thread(target=work)).start()
        for _ in range(300):
            step(), other(), third()
        thread.join()
        print(device[0], device[1], managed[0], host[0])
        """,
        *("--once", "--duration", 0.3),
    )
    assert (ended.stdout.splitlines()[0], runs()) == ("1500 300 300 300", 1)
    assert outcomes() == {
        **dict.fromkeys(("sgemm", "vector_add"), True),
        **dict.fromkeys(("shared", "late", "mapped", "ncclDevKernel_AllReduce"), "not_restorable"),
        **dict.fromkeys(("beside_host", "beside_malloc"), "unsupported"),
    }
    assert not any(kind.replay.is_disturbed for kind in written().kinds if kind.replay)


def test_a_window_leaves_out_the_start_and_ends_an_endless_child(profile):
    profile(
        """
        if len(sys.argv) == 1:
            add(0.2)
            cuda.cuCtxSynchronize()
            subprocess.run([sys.executable, __file__, "child"])
        open("pid", "w").write(str(os.getpid()))
        while True:
            cuda.cuStreamBeginCapture_v2()
            gemm(1e-3)
            cuda.cuStreamEndCapture()
            with nvtx_range("steady"):
                gemm(1e-3)
        """,
        *("--range", "steady", "--skip", 0.1, "--duration", 0.3, "--once", "--end-early"),
    )
    window = written().window
    assert outcomes() == {"sgemm": True}
    assert 0.2 < window.end_s - window.start_s < 0.31
    status = Path(f"/proc/{Path('pid').read_text()}/stat")
    assert not status.exists() or ") Z " in status.read_text()


def test_a_replay_that_hangs_meets_a_time_out_and_one_that_does_nothing_is_no_measurement(profile):
    ended = profile(
        """
        counted, stuck = Kernel(b"counted", 500, 2), Kernel(b"stuck", 500, 0, 5)
        for _ in range(100):
            gemm(1e-3), counted(1e-3), stuck(1e-3)
        cuda.cuCtxSynchronize()
        """,
        *("--timeout", 1.5, "--json"),
    )
    assert outcomes()["stuck"] == "failed"
    assert "A replay made no progress for 1.5 s" in written().notes[0]
    rows = {row["name"]: row for row in json.loads(ended.stdout)["kernels"]}
    assert rows["counted"]["method"] == rows["stuck"]["method"] != rows["sgemm"]["method"]


def test_the_memset_that_resets_a_kernels_work_counter_is_replayed_with_it(profile):
    ended = profile(
        """
        alone, node = (Kernel(name, 500, has_counter=1) for name in (b"alone", b"node"))
        sort = Kernel(b"DeviceRadixSortOnesweepKernel", 1)
        step = graph_of((None, 0, work_counter), (node, 2e-3, device))
        for _ in range(100):
            cuda.cuMemsetD8Async(work_counter, 0, c_long(4), None)
            alone(2e-3), step(), sort(2e-4)
        cuda.cuCtxSynchronize()
        """,
        "--json",
    )
    rows = {row["name"]: row for row in json.loads(ended.stdout)["kernels"]}
    for name in ("alone", "node"):
        assert rows[name]["method"] == "replay"
        assert rows[name]["power_w"] == pytest.approx(600, rel=0.1)
    assert outcomes()["DeviceRadixSortOnesweepKernel"] == "unsupported"


WRITERS = {
    "that ends its batch": ("for _ in range(30): write(); time.sleep(0.02)", 2),
    "that never rests": ("while not done.wait(0.05): write()", 0),
    "that wakes in a replay": ("wait_for('replaying'); time.sleep(0.1); write()", 1),
}


@pytest.mark.parametrize("is_graph", [False, True], ids=["launches", "graph"])
@pytest.mark.parametrize(("writer", "replays"), WRITERS.values(), ids=WRITERS)
def test_a_restore_never_undoes_a_threads_writes_to_pinned_memory(
    profile, writer, replays, is_graph
):
    ended = profile(
        f"""
        pin_host_memory()
        writes, done = [], threading.Event()
        def write():
            host[1] += 1
            writes.append(1)
        def wait_for(word):
            log = os.path.join(os.environ["WATTSWEEP_EXCHANGE"], f"{{os.getpid()}}.log")
            while word not in open(log).read():
                time.sleep(0.005)
        def work():
            wait_for("paused")
            {writer}
        (thread := threading.Thread(target=work)).start()
        graph = graph_of((gemm, 1e-3, device), (add, 1e-3, device))
        for _ in range(600):
            graph() if {is_graph} else (gemm(1e-3), add(1e-3))
        done.set(), thread.join()
        print(device[0], host[1] == len(writes) > 0)
        """,
        *("--once", "--duration", 0.2),
    )
    assert ended.stdout.splitlines()[0] == "1200 True"
    assert list(outcomes().values()).count("host_writes") == 2 - replays
    assert list(outcomes().values()).count(True) == replays
    assert ("A thread wrote to pinned" in " ".join(written().notes)) == (replays < 2)


def test_a_kernel_that_writes_to_the_host_through_an_unseen_pointer_is_undone(profile):
    profile(
        """
        import mmap
        pin_host_memory()
        with mmap.mmap(-1, 1 << 20) as gone:  # which must not be read once it is unmapped
            start = c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(gone)))
            cuda.cuMemHostRegister_v2(start, c_long(len(gone))), cuda.cuMemHostUnregister(start)
        with mmap.mmap(-1, 1 << 26) as gone:  # nor must this, although it is still registered
            start = c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(gone)))
            cuda.cuMemHostRegister_v2(start, c_long(len(gone)))
        alone, node = (
            Kernel(name, 500, hidden_target=ctypes.addressof(host)) for name in (b"alone", b"node")
        )
        step = graph_of((node, 1e-3, device), (add, 1e-3, device))
        for _ in range(100):
            alone(1e-3), step()
        print(device[0], host[0], file=open("results", "a"))
        """
    )
    assert Path("results").read_text().splitlines() == ["300 200"] * 2
    assert outcomes() == {"vector_add": True} | dict.fromkeys(("alone", "node"), "not_restorable")


def test_pytorchs_backward_pass_counts_in_the_range_of_the_thread_that_waits_for_it(profile):
    profile(
        """
        def work(name, kernel):
            ctypes.CDLL(None).prctl(15, name)  # which names this thread
            kernel(0.05)
            with nvtx_range("own"):
                kernel(0.05)
        with nvtx_range("backward"):
            for arguments in ((b"pt_autograd_0", gemm), (b"pt_data_pin", add)):
                (thread := threading.Thread(target=work, args=arguments)).start()
                thread.join()
        cuda.cuCtxSynchronize()
        """,
        *("--budget", 0),
    )
    kinds = written().kinds
    assert {tuple(one.path): [kinds[i].name for i in one.launches] for one in written().ranges} == {
        ("backward",): ["sgemm"],
        ("backward", "own"): ["sgemm"],
        ("own",): ["vector_add"],
    }


def test_a_replay_of_which_cupti_has_no_records_is_timed_by_the_host(profile, monkeypatch):
    monkeypatch.setenv("CUPTI_FAULT", "silent")
    profile("for _ in range(20): gemm(1e-2)\ncuda.cuCtxSynchronize()")
    (kind,) = written().kinds
    period_s = kind.replay.end_s - kind.replay.start_s
    assert kind.replay.launches * 1e-2 <= kind.replay.busy_s <= period_s / 2


def test_a_program_that_resets_its_gpu_keeps_its_launches(profile):
    profile(
        "add(1e-4); cuda.cuDevicePrimaryCtxReset_v2(); gemm(0.2); time.sleep(0.2)", "--budget", 0
    )
    assert set(outcomes()) == {"sgemm", "vector_add"}


def test_a_program_that_fails_keeps_its_status_and_is_not_run_again(profile):
    profile("gemm(0.2); cuda.cuCtxSynchronize(); sys.exit(7)", status=7)
    assert (outcomes(), runs()) == ({"sgemm": "not_reached"}, 1)
    assert written().notes == ["The program ended with status 7, so it was not rerun."]


def test_without_replays_it_runs_once_and_never_writes_over_the_programs_own_file(profile):
    text = "gemm(0.2); cuda.cuCtxSynchronize(); open('profile.json', 'w').write('mine')"
    assert "Profile: profile-2.json" in profile(text, "--budget", 0).stdout
    assert (Path("profile.json").read_text(), runs()) == ("mine", 1)


@pytest.mark.parametrize(
    ("fault", "words", "outcome"),
    [
        ("full", "could not be saved for a replay (CUPTI_ERROR_OUT_OF_MEMORY)", "no_checkpoint"),
        ("lost", "could not be restored after a replay", True),
    ],
)
def test_a_checkpoint_that_fails_is_named(profile, monkeypatch, fault, words, outcome):
    monkeypatch.setenv("CUPTI_FAULT", fault)
    profile("gemm(0.05); cuda.cuCtxSynchronize(); print(device[0], file=open('sums', 'a'))")
    assert words in written().notes[0]
    assert outcomes() == {"sgemm": outcome}
    assert set(Path("sums").read_text().split()) == {"1"}


@pytest.mark.parametrize(
    ("variable", "value", "options", "words"),
    [
        ("CUPTI_FAULT", "taken", [], "MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED), whose launches"),
        ("CUDA_INJECTION64_PATH", os.devnull, [], "so another profiler is at work"),
        ("CUDA_VISIBLE_DEVICES", "", [], "profiling needs an NVIDIA GPU"),
        ("UNUSED", "", ["--range", "stpe"], "or name one of those that it has: step."),
        ("UNUSED", "", ["--once"], "so it needs --duration"),
        ("UNUSED", "", ["--duration", "nan"], "--duration is nan. Give more than 0 seconds."),
    ],
)
def test_what_cannot_be_profiled_is_refused(profile, monkeypatch, variable, value, options, words):
    monkeypatch.setenv(variable, value)
    assert words in profile("with nvtx_range('step'): gemm(1e-3)", *options, status=2).stderr
    assert not Path("profile.json").exists()
