"""`wattsweep pack`, and `wattsweep report` on packs and on several campaigns."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from support.builders import TESTS, plan
from support.campaigns import NAME, ROOT, analyse, campaign, drawing, page

from wattsweep.pipeline.console import notices
from wattsweep.pipeline.schedule import Schedule
from wattsweep.samples.result_tables import read_results
from wattsweep.study import packs
from wattsweep.study.saved_plan import SavedPlan, write_saved_plan

PACK = Path("results/local.zip")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _without_figures():
    with drawing(False):
        yield


@pytest.fixture
def packed(wattsweep_command):
    analyse(campaign({}))
    assert "Packed 20 samples into results/local.zip" in wattsweep_command("pack")[1]


def rewritten(change):
    with zipfile.ZipFile(PACK) as old, zipfile.ZipFile("new.zip", "w") as new:
        for name, data in change({name: old.read(name) for name in old.namelist()}).items():
            new.writestr(name, data)
    return "new.zip"


def test_a_pack_alone_gives_the_same_tables_and_report(wattsweep_command):
    campaign({"framework": "cuda"}, control=True)
    sitting = campaign({}, sitting="later", anchor=True, control=True, max_slowdown="5%")
    next(ROOT.glob("samples/*opencl*/n20-r3.json")).unlink()
    page(sitting, draws=True)
    expected = {path.name: path.read_bytes() for path in ROOT.glob("*.[ch]*")}
    wattsweep_command("pack", "local", "-o", "my pack.zip")
    shutil.rmtree("results")
    code, out, _ = wattsweep_command("report", "my pack.zip")
    assert code == 0
    assert "Report: reports/my pack/report.html" in out
    Path("reports/my pack/.written").unlink()
    assert {p.name: p.read_bytes() for p in Path("reports/my pack").glob("*.*")} == expected


@pytest.mark.usefixtures("_without_figures")
def test_a_version_1_pack_from_a_real_gpu_opens_for_good(wattsweep_command):
    assert wattsweep_command("report", TESTS / "data" / "pack-v1.zip", "-o", "out")[0] == 0
    runs, summary, tests, missing = (
        read_results(Path("out", f"{name}.csv"))
        for name in ("runs", "summary", "comparisons", "missing")
    )
    assert len(runs) == 21
    assert runs.sitting.nunique() == 2
    assert set(runs.device) == {"NVIDIA H100 80GB HBM3"}
    adds = summary[summary.kernel == "vector_add"]
    columns = ["energy_per_launch_j", "gb_per_s", "achieved_occupancy_pct"]
    expected = [0.1445, 2525, 34.8, 0.1347, 3087, 81.9]
    assert list(adds[columns].to_numpy().flat) == pytest.approx(expected, rel=0.002)
    test = tests[tests.experiment == "blocks"].iloc[0]
    assert test.ratio == pytest.approx(0.93, abs=0.002)
    assert test.pairs == 2
    assert test.verdict == "lower"
    assert [reason[:19] for reason in missing.reason] == ["size 2048 timed out"] * 3


@pytest.mark.usefixtures("packed")
def test_an_unzipped_pack_is_the_campaign_again(wattsweep_command):
    before = {path: path.read_bytes() for path in ROOT.glob("samples/*/*")}
    shutil.rmtree(ROOT)
    shutil.unpack_archive(PACK, "results")
    assert {path: path.read_bytes() for path in ROOT.glob("samples/*/*")} == before
    assert wattsweep_command("pack", "-o", "again.zip")[0] == 0
    assert Path("again.zip").read_bytes() == PACK.read_bytes()


@pytest.mark.usefixtures("packed")
def test_packing_again_never_loses_a_sample_or_another_file(wattsweep_command):
    analyse(campaign({"size": 30}))
    assert "kept and not reported: 20" in wattsweep_command("pack")[1]
    before = PACK.read_bytes()
    next(ROOT.glob("samples/*/*")).unlink()
    assert "samples that the campaign no longer has (1," in wattsweep_command("pack")[2]
    Path("thesis.tex").write_text("mine")
    assert "is not a pack" in wattsweep_command("pack", "-o", "thesis.tex")[2]
    assert PACK.read_bytes() == before
    assert Path("thesis.tex").read_text() == "mine"


def test_a_mended_campaign_replaces_its_pack(wattsweep_command):
    sitting = campaign({})
    analyse(sitting)
    next(ROOT.glob("samples/*/*")).write_text("{")
    with pytest.warns(
        UserWarning, match="this sample file is truncated or corrupt. It is packed as it is"
    ):
        wattsweep_command("pack")
    notices.set_aside_invalid(Schedule(sitting))
    campaign({}, sitting="later")
    assert wattsweep_command("pack")[0] == 0


@pytest.mark.usefixtures("packed")
def test_a_study_that_never_got_a_sample_is_not_the_packs(wattsweep_command):
    write_saved_plan(ROOT / "sittings/z/plan.json", SavedPlan.of(plan(seed=2)))
    assert f"Its report will hold: {NAME}." in wattsweep_command("pack")[1]


@pytest.mark.usefixtures("packed")
def test_a_pack_zipped_anew_opens_and_nothing_leaves_its_folder():
    def deeper(members):
        strays = ("__MACOSX/x/._plan.json", "x/local/samples/../../../../out.json", "/root.json")
        return {f"x/{name}": data for name, data in members.items()} | dict.fromkeys(strays, "")

    packs.extract(Path(rewritten(deeper)), Path("a/b/c"))
    assert len(list(Path("a").rglob("*.json"))) == len(list(Path("a/b/c").glob("*/*/*"))) == 20
    assert not Path("out.json").exists()


@pytest.mark.usefixtures("packed")
@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("plan.json", b'"format_version":1', b'"format_version":2', "Upgrade wattsweep"),
        (
            "n10-r1.json",
            b'"format_version":1',
            b'"format_version":2',
            r"new.zip: samples/.*Upgrade",
        ),
        (
            "plan.json",
            b'"gemm_naive-cuda',
            b'"../gemm_naive-cuda',
            "this plan is truncated or corrupt",
        ),
        ("plan.json", b'"repeats"', b'"other"', "this plan is truncated or corrupt"),
    ],
)
def test_a_newer_or_altered_pack_is_refused(wattsweep_command, member, old, new, message):
    def altered(members):
        return {n: d.replace(old, new) if n.endswith(member) else d for n, d in members.items()}

    code, _, err = wattsweep_command("report", rewritten(altered))
    assert code == 2, err
    assert re.search(message, err), err


@pytest.mark.usefixtures("packed")
def test_a_cut_pack_and_wrong_names_are_refused(wattsweep_command):
    PACK.write_bytes(PACK.read_bytes()[:-100])
    assert "this pack is truncated or corrupt" in wattsweep_command("report", PACK)[2]
    assert "Did you mean 'local'?" in wattsweep_command("report", "locl")[2]
    assert "is a campaign" in wattsweep_command("report", "local", "-o", ROOT)[2]
    assert "is a campaign" in wattsweep_command("report", "local", PACK, "-o", ROOT)[2]
    assert "a file is in the way" in wattsweep_command("report", "local", "-o", PACK)[2]
    assert "Did you mean results/local.zip?" in wattsweep_command("report", "local.zip")[2]


@pytest.mark.usefixtures("packed", "_without_figures")
def test_campaigns_stand_side_by_side_and_are_never_pooled(wattsweep_command):
    shutil.rmtree(ROOT)
    sitting = campaign({"framework": "opencl"}, estimated=True, level=lambda _: 3, seed=2)
    for path in ROOT.glob("samples/*/*"):
        path.write_text(path.read_text().replace("Test GPU", "<b>MI100"))
    analyse(sitting)
    code, out, _ = wattsweep_command("report", PACK, "local", "-o", "both", "--tables")
    assert code == 0
    assert re.search(r"2-local: <b>MI100, estimated +6\.[56]", out)
    table = read_results(Path("both/side_by_side.csv")).query("size == 20")
    assert list(table.campaign) == ["1-local", "1-local", "2-local"]
    assert list(table.energy_per_launch_j) == pytest.approx([2, 2.2, 6.6], rel=0.003)
    assert set(table.runs) == {5}
    html = Path("both/report.html").read_text()
    assert re.search(r"<td>opencl</td>\s*<td[^>]*>2\.[12].*\s*<td[^>]*>6\.[56]", html)
    assert "<b>" not in html
    assert "campaigns differ in this kernel" in html
    assert all(Path("both", link).exists() for link in re.findall(r'href="(\./[^"]+)', html))


@pytest.mark.usefixtures("packed", "_without_figures")
def test_a_report_leaves_no_table_of_the_last_one_and_keeps_other_files(wattsweep_command):
    wattsweep_command("report", PACK, "-o", "out")
    Path("out/tables/mine.tex").write_text("mine")
    shutil.rmtree(ROOT)
    analyse(campaign({"size": [30]}))
    for _ in range(2):
        assert wattsweep_command("report", "local", "-o", "out")[0] == 0
    assert [path.name[-7:] for path in Path("out/tables").glob("*ranking*")] == ["n30.tex"]
    assert Path("out/tables/mine.tex").read_text() == "mine"


@pytest.mark.usefixtures("_without_figures")
def test_side_by_side_each_direction_of_a_copy_has_its_own_leader(wattsweep_command):
    analyse(campaign({"kernel": "transfer", "framework": "cuda"}, cost={"to_host": 0.5}))
    wattsweep_command("pack")
    out = wattsweep_command("report", PACK, "local", "-o", "both")[1]
    assert set(re.findall(r"transfer direction=(\w+)", out)) == {"to_device", "to_host"}
