import pytest
from support.builders import ROOT, gpu, study

from wattsweep.devices import SettingRange
from wattsweep.errors import WattsweepError
from wattsweep.study.campaign import Hardware
from wattsweep.study.config import values
from wattsweep.study.config.loading import load_study
from wattsweep.study.feasibility import refuse_infeasible
from wattsweep.study.plan import Plan

MINIMAL = "experiments:\n  e:\n    kernel: gemm_naive\n"


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        path = tmp_path / "study.yaml"
        path.write_bytes(text.encode(encoding))
        return load_study([path])

    return from_text


@pytest.mark.parametrize("path", sorted(ROOT.glob("workflow/studies/*.yaml")), ids=lambda p: p.stem)
def test_a_ready_study_fits_a_gpu(path):
    views = dict.fromkeys(("cuda", "opencl", "hip"), gpu())
    clocks = {"clock_mhz": SettingRange.among(range(345, 1981, 15))}
    hardware = Hardware(device=gpu(), frameworks=tuple(views), supported=clocks)
    ready = Plan(load_study([path]), hardware)
    refuse_infeasible(ready, ready.runs, views)
    assert all(sweep.sizes for sweep in ready.sweeps)
    assert {sweep.note for sweep in ready.sweeps} <= {
        None,
        "host_increment has no form for opencl.",
    }
    assert ready.runs or ready.traces


def test_config_yaml_spells_out_every_key_with_its_default():
    shipped = load_study([ROOT / "config.yaml"])
    assert shipped.model_dump(exclude={"experiments"}) == study().model_dump(
        exclude={"experiments"}
    )
    experiment = shipped.experiments["frameworks"]
    assert shipped.model_fields_set == set(type(shipped).model_fields)
    assert experiment.model_fields_set | shipped.model_fields_set >= set(
        type(experiment).model_fields
    )


def test_a_share_may_be_written_in_percent():
    assert study(stop_precision="0.5 %", equivalence_margin="2%").rule.stop_precision == 0.005


@pytest.mark.parametrize(
    ("axis", "written", "meant"),
    [
        ("precision", "[FP32, float, double, Float64]", ("f32", "f64")),
        ("framework", "[OpenCL, CUDA]", ("opencl", "cuda")),
        ("sync", "[None, Event, off]", ("none", "event")),
        ("size", "[512M, 4k, 1.5K, 2^10, 1e3, 10_000]", (2**29, 4096, 1536, 1024, 1000, 10_000)),
        ("size", "100", (100,)),
        ("block_size", "[64, 32 X 4]", ("64", "32x4")),
    ],
)
def test_values_read_as_people_mean_them(load, axis, written, meant):
    assert getattr(load(f"{MINIMAL}    {axis}: {written}\n").experiments["e"], axis) == meant


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "repeat: 3", "repeat: unknown key 'repeat'. Did you mean 'repeats'?"),
        (MINIMAL + "alpha: 0.01", "Did you mean 'significance_level'?"),
        (MINIMAL + "size: 64", "belongs inside an experiment"),
        (MINIMAL + "search: energy", "search belongs inside an experiment"),
        (MINIMAL + "kernels: {k: {budget: 9}}", "budget belongs inside an experiment"),
        (MINIMAL + "kernels: {k: {restrictions: []}}", "Did you mean 'constraints'?"),
        (MINIMAL + "    seed: 3", "Move it to the top level"),
        (
            MINIMAL + "    sizes: 64",
            "experiments.e.sizes: unknown key 'sizes'. Did you mean 'size'?",
        ),
        (MINIMAL + "    Per_Thread: 2", "Did you mean the parameter 'per_thread'?"),
        (MINIMAL + "    framework: opengl", "Did you mean 'opencl'?"),
        (MINIMAL + "    size: [1,024]", "'024' is no size"),
        (MINIMAL + "    size: 64, 128", "go in brackets"),
        (MINIMAL + "    size: [0]", "'0' is no size"),
        (MINIMAL + "    size: 1.024", "'1.024' is no size"),
        (MINIMAL + "    size: []", "a value is missing"),
        (MINIMAL + "    block_size: 128", "use 121 or 144"),
        (MINIMAL + "    clock_mhz: 1200", "clock_control: nvml"),
        (MINIMAL + "    baseline: {precision: f32}", "f32 is not among"),
        (MINIMAL + "    baseline: {framwork: cuda}", "Did you mean 'framework'?"),
        (MINIMAL + "    baseline: cuda", "such as {framework: cuda}"),
        (MINIMAL + "    kernel: gemm_shared", "line 4: 'kernel' is given twice"),
        (MINIMAL + "\tsize: 64", "line 4"),
        (MINIMAL + "repeats: 0", "repeats: Input should be greater than or equal to 1"),
        (MINIMAL + "max_duration_s: nan", "finite"),
        (MINIMAL + "duration_s: 1", "Did you mean 'min_duration_s'"),
        (MINIMAL + "min_duration_s: 3", "max_duration_s: 2 is below min_duration_s"),
        (MINIMAL + "warmup: always", "Valid: sitting, run, none"),
        (MINIMAL + "    input: data.csv", "name a .npy or .npz file"),
        (MINIMAL + "    input: absent.npy", "absent.npy: No such file"),
        (MINIMAL + "    input_sets: 0", "no number of input sets"),
        (MINIMAL + "    framework: opencl\n    sync: graph", "graph needs framework cuda"),
        (MINIMAL + "campaign: ../elsewhere", "cannot name a folder"),
        (MINIMAL + "energy_method: trapezoidal", "Did you mean 'trapezoid'?"),
        ("experiments: {e: {size: 64}}", "experiments.e.kernel: this key is required"),
        ("experiments: {kernel: gemm_naive}", "expected named experiments"),
        ("- a list", "key: value"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(load, text, message):
    with pytest.raises(WattsweepError, match=r"study\.yaml") as raised:
        load(text)
    assert message in str(raised.value)


def test_all_mistakes_come_at_once(load):
    with pytest.raises(WattsweepError) as raised:
        load("seeds: 1\nexperiments: {a: {kernel: [gem, naive]}, b: {kernel: gemm_naive, sync: x}}")
    assert len(str(raised.value).splitlines()) == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_reads_like_a_clean_one(load, encoding):
    saved = f"repeats: 5\t# fünf\n{MINIMAL}".replace("\n", "\t\r\n")
    assert load(saved, encoding) == load(MINIMAL)


def test_names_stay_text_and_anchors_work(load):
    loaded = load("campaign: 1.10\nexperiments:\n  no: &x {kernel: gemm_naive}\n  010: {<<: *x}\n")
    assert loaded.campaign == "1.10"
    assert list(loaded.experiments) == ["no", "010"]


def test_a_users_experiments_replace_the_default_ones(tmp_path):
    (tmp_path / "mine.yaml").write_text(MINIMAL)
    loaded = load_study([ROOT / "config.yaml", tmp_path / "mine.yaml"], {"repeats": 7})
    assert list(loaded.experiments) == ["e"]
    assert loaded.repeats == 7


def test_a_campaigns_accents_are_refused_only_in_an_ascii_locale(monkeypatch):
    assert values.campaign("für") == "für"
    monkeypatch.setattr("sys.getfilesystemencoding", lambda: "ascii")
    with pytest.raises(ValueError, match=r"Set LC_ALL=C\.UTF-8"):
        values.campaign("für")
