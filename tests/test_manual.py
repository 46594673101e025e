"""The manual's links lead somewhere, and the tutorial's files work as they are printed."""

import re
from pathlib import Path

import pytest
from support.builders import CPU, ROOT, gpu

from wattsweep.errors import WattsweepError
from wattsweep.frameworks.hip import Hip
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.loading import load_study
from wattsweep.study.plan import Plan

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
SOURCES = ("src", "workflow", "profiles", "envs", "benchmarks", "scripts")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", re.sub(r"\]\([^)]*\)", "", prose(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


def local_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in local_links(page) if is_broken(link, page)] == []


def test_a_missing_page_or_heading_counts_as_broken():
    assert not is_broken("docs/tutorial.md#1-install", PAGES[0])
    assert is_broken("docs/tutorial.md#install", PAGES[0])
    assert is_broken("docs/tutorials.md", PAGES[0])


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in local_links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def test_every_page_that_the_source_names_exists():
    paths = [path for folder in SOURCES for path in (ROOT / folder).rglob("*.*")]
    paths = [path for path in paths if path.suffix in (".py", ".smk", ".yaml", ".html")]
    named = {
        (path.name, link)
        for path in (*paths, ROOT / "config.yaml")
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text(encoding="utf-8"))
    }
    assert len(named) > 10
    assert sorted(pair for pair in named if is_broken(pair[1], PAGES[0])) == []


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    """Save the files as the tutorial says to, and return a function that loads a study of them."""
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"(?s)as\s`([\w.]+)`:\n\n```\w+\n(.*?)```", TUTORIAL):
        Path(name).write_text(text, encoding="utf-8")
    return lambda *names: load_study([Path(name) for name in ("config.yaml", *names)])


def check_output(study, framework, size=72):
    """Check the study's last variant. At this size, some threads lie outside the matrix."""
    plan = Plan(study, Hardware(device=gpu(), frameworks=(framework.name,)))
    built = BuiltKernel(framework, list(plan.sizes)[-1].configuration, study.catalogue["matmul"])
    return Workload(built, size, seed=1).verify()


def test_the_tutorials_commands_name_the_files_that_it_saves(tutorial):
    saved = {path.name for path in Path().iterdir()}
    assert set(re.search(r"(?m)^git add (.+)$", TUTORIAL)[1].split()) == saved
    assert set(re.findall(r"--configfile ([\w.]+)", TUTORIAL)) == {"search.yaml", "check.yaml"}


@pytest.mark.parametrize(
    ("device", "frameworks"), [(CPU, ("opencl",)), (gpu(), ("cuda", "opencl"))], ids=["cpu", "gpu"]
)
def test_the_tutorials_configs_are_valid(tutorial, device, frameworks):
    hardware = Hardware(device=device, frameworks=frameworks)
    assert len(Plan(tutorial(), hardware).runs) == 2 * 5 * len(frameworks)
    assert len(Plan(tutorial("check.yaml"), hardware).sizes) == len(frameworks)
    assert tutorial("search.yaml").experiments["tune"].search == "energy"


def test_the_tutorials_kernel_is_right(tutorial, framework):
    assert check_output(tutorial("check.yaml"), framework).elements == 72**2


def test_the_tutorials_cuda_file_is_right_on_a_mock_gpu(tutorial, gpus):
    gpus("amd")
    assert check_output(tutorial("check.yaml"), Hip(*Hip.devices())).elements == 72**2


def test_the_tutorials_reference_catches_a_wrong_kernel(tutorial, cpu_framework):
    source = Path("matmul.cl")
    source.write_text(source.read_text().replace("int k = 0", "int k = 1"))
    with pytest.raises(WattsweepError, match="wrong"):
        check_output(tutorial(), cpu_framework)
