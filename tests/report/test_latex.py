"""The LaTeX tables compile with booktabs alone, fit the page, and lose nothing silently."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import replace

import pytest
from support.builders import ROOT

from wattsweep.pipeline import report_inputs
from wattsweep.pipeline.jobs import aggregate, attribute, compare, integrate
from wattsweep.report.grid import Grid
from wattsweep.report.latex import tabular
from wattsweep.report.latex.characters import escaped, typeset, width_pt
from wattsweep.report.latex.layout import layout
from wattsweep.report.latex.lines import broken
from wattsweep.study import packs

TEXT_WIDTH_PT = 345
AMOUNT = "597.35 ± 0.90 µs"
CHARACTERS = [
    typeset(chr(code))
    for block in ((0x21, 0x250), (0x370, 0x420), (0x1E00, 0x2300))
    for code in range(*block)
]
NAMES = [
    "\N{GREEK SMALL LETTER ALPHA}=0.5 Δt=1e-3 μ=-2 λόγος",
    "Größe naïve Łódź Wałęsa Việt x² H₂",
    "ядро 矩阵乘法 نواة 🔥",
    "[\\input{~}] 5% & #1 $x^^M_ <|> \"q\" `a` ''b'' --flag \\fi\\end{tabular}",
    "*star\x1b[0m\nline\x00\ud800",
    "W" * 300,
    "void at::native::kernel<4, c10::Half, std::array<char*, 3ul>>(int, float*)" * 3,
    " ".join(f"BLOCK_SIZE_{number}=128" for number in range(40)),
]


def test_the_number_that_a_verdict_is_on_stays_beside_it():
    header = ["axis", "value", "against", "in", "energy", "parts", "verdict", "flags"]
    row = ["host_memory", "host_memory=pageable", "host_memory=pinned", "transfer to_device n=256M"]
    row += ["+613.7% [+571.6, +658.5]", "+650.2%, -4.9%", "inconclusive", "not_settled"]
    left = {*header[:4], "verdict", "flags"}
    found = layout(Grid("", header, [row], left, spare=["axis", "parts"]))
    kept = [column.name for column in found.widths_pt]
    assert {"energy", "verdict"} <= set(kept)
    assert [column.name for column in found.left_out] == ["parts"]


def named(names):
    rows = [[name, AMOUNT, "-13.5% [-14.2, -12.8]", "higher"] for name in names]
    header = ["name", "energy", "change", "verdict"]
    return Grid(title=names[0], header=header, rows=rows, left={"name", "verdict"})


def wide(*headers, spare=()):
    """Return a table of one row, with a column of numbers for each header.

    Three such columns fit beside the flags, and four without them.
    """
    return Grid(
        title="wide",
        header=["name", *headers, "verdict", "flags"],
        rows=[["gemm", *[AMOUNT] * len(headers), "higher", "not_settled"]],
        left={"name", "verdict", "flags"},
        spare=spare,
    )


TALL = named([f"row{number}" for number in range(100)])
PROSE = "Raise max_duration_s, and keep the host quiet. " * 4
MADE_UP = {
    "names": named(NAMES),
    "tall": TALL,
    "tall-row": named(["kernel<float, 128> " * 400]),
    "columns": wide(*(f"a long header, number {number}" for number in range(30))),
    "prose": Grid("", ["a", "b", "verdict", "c"], [[PROSE] * 4], {"b", "c"}, [f"Flags: {PROSE}"]),
    "empty": Grid("empty", ["a"], []),
}


def printed(grid):
    """Return a table's source without its comments."""
    return re.sub(r"(?m)^%.*\n", "", tabular(grid))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    saved_plan = packs.extract(ROOT / "results" / "published" / "hopper.zip", root)
    stages = (integrate.write_run_tables, aggregate.aggregate, compare.compare, attribute.attribute)
    for stage in stages:
        stage(saved_plan, root)
    return report_inputs.contents(saved_plan, root).exports()


@pytest.fixture(scope="module")
def log(published, tmp_path_factory):
    """Compile a paper that has each table in a box, a float and its text, and return the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex and booktabs, which Debian has in texlive-latex-recommended")
    folder = tmp_path_factory.mktemp("paper")
    paper = [r"\documentclass{article}\usepackage{booktabs}\begin{document}"]
    for name, grid in (published | MADE_UP).items():
        (folder / f"{name}.tex").write_text(tabular(grid), encoding="utf-8")
        table = rf"\input{{{name}.tex}}"
        paper += [
            rf"\sbox0{{{table}}}\typeout{{^^JTABLE {name} \the\wd0}}",
            rf"\begin{{table}}\centering\caption{{A caption}}{table}\end{{table}}\clearpage",
            rf"Some text. {table}\clearpage",
        ]
    paper.append(r"\fontsize{8}{10}\selectfont\def\wattsweepchar#1#2{[U+#2]}")
    for index, text in enumerate(CHARACTERS):
        paper.append(rf"\sbox0{{{escaped(text)}}}\typeout{{^^JCHARACTER {index} \the\wd0}}")
    (folder / "paper.tex").write_text("\n".join([*paper, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=batchmode", "-halt-on-error", "paper.tex"]
    ended = subprocess.run(command, cwd=folder, capture_output=True)
    text = (folder / "paper.log").read_text(encoding="utf-8", errors="replace")
    assert ended.returncode == 0, text[-2000:]
    return text


def measured_pt(log, kind):
    return {name: float(width) for name, width in re.findall(rf"{kind} (\S+) ([\d.]+)pt", log)}


def test_every_table_fits_the_text_width(log, published):
    widths_pt = measured_pt(log, "TABLE")
    assert len(published) > 50
    assert widths_pt.keys() == (published | MADE_UP).keys()
    assert {name: width for name, width in widths_pt.items() if width > TEXT_WIDTH_PT} == {}


def test_nothing_runs_off_the_page_and_no_character_is_missing(log):
    assert re.findall(r"(?:Overfull|Float too large|Missing character|Font Warning).*", log) == []


def test_no_character_is_wider_than_the_layout_assumes(log):
    widths_pt = zip(CHARACTERS, measured_pt(log, "CHARACTER").values(), strict=True)
    assert {text: width for text, width in widths_pt if width > width_pt(text) + 0.01} == {}


def test_the_published_tables_keep_every_verdict_and_flag(published):
    counts = Counter()
    for name, grid in published.items():
        source = printed(grid)
        for column in {"verdict", "flags"}.intersection(grid.header):
            cells = (row[grid.header.index(column)] for row in grid.rows)
            words = Counter(word for cell in cells for word in re.findall(r"\w+", cell))
            counts[column] += words.total()
            for word, count in words.items():
                assert source.count(escaped(word)) >= count, (name, word)
    assert counts["verdict"] > 100
    assert counts["flags"] > 100


def test_a_narrow_table_is_a_plain_tabular_below_its_title_and_notes():
    grid = Grid("a\nb", ["x_1", "", "n"], [["[a] 5%", "", "-1"]], {"x_1"}, ["A note."])
    assert tabular(grid).startswith("% a b\n% A note.\n\\")
    assert printed(grid).splitlines()[2:-1] == [
        r"\noindent\begin{tabular}{@{}lr@{}}",
        r"\toprule",
        r"x\_1 & n \\",
        r"\midrule",
        r"{}[a] 5\% & $-$1 \\",
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def test_spare_numbers_are_left_out_in_order_and_named():
    grid = wide("a", "b", "c", "d", "e", spare=["d", "b", "a"])
    assert "% Columns left out to fit the text's width: b; d.\n" in tabular(grid)
    assert r"name & a & c & e & verdict & flags \\" in printed(grid)


def test_other_columns_move_below_their_row_and_the_verdict_stays():
    grid = wide(*"abcdef", spare=["verdict", "flags"])
    assert "left out" not in tabular(grid)
    assert "% Columns set below each row: e; f; flags." in tabular(grid)
    assert "& higher" in printed(grid)
    assert r"not\_settled" in printed(grid)
    assert printed(grid).count("597.35") == 6


def test_the_only_column_that_says_estimated_is_not_left_out():
    grid = wide("a", "b", "c", "power, estimated", spare=["power, estimated"])
    assert r"\textit{power, estimated:} 597.35" in printed(grid)


def test_notes_that_give_flags_or_speak_of_an_estimate_are_printed():
    notes = ["Flags of all: throttled.", "It is an estimate.", "Per launch."]
    source = printed(replace(wide("a"), notes=notes))
    assert [note for note in notes if note in source] == notes[:2]


def test_a_tall_table_has_every_row_and_says_which_a_float_lacks():
    pages = printed(TALL).split(r"\begin{tabular}")[1:]
    assert [len(re.findall(r"(?m)^row\d+ ", page)) for page in pages] == [44, 44, 12]
    assert all("name & energy" in page for page in pages)
    assert tabular(TALL).count("The last 56 of 100 rows do not fit on this page.") == 2


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("-0.2% [-0.5, +0.1]", r"$-$0.2\% [$-$0.5, +0.1]"),
        ("runner-up sm-90 x=-1", "runner-up sm-90 x=$-$1"),
        ("--group", r"-\kern0pt-group"),
        ("1 ± 2 µJ", r"1 $\pm$ 2 \textmu{}J"),
        ("50\N{MULTIPLICATION SIGN} R²", r"50$\times$ R\textsuperscript{2}"),
        ("Δt μ λ", r"$\Delta$t $\mu$ $\lambda$"),
        ("é e\N{COMBINING ACUTE ACCENT}", r"\'{e} \'{e}"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
    ],
)
def test_text_is_set_properly(text, source):
    assert escaped(typeset(text)) == source


@pytest.mark.parametrize(
    ("text", "power"), [("1.2e-05", "⁻⁵"), ("1.2e+10", "¹⁰"), ("1.2e+00", "⁰")]
)
def test_an_exponent_becomes_a_power_of_ten_only_in_a_number(text, power):
    assert typeset(text, is_number=True) == f"1.2\N{MULTIPLICATION SIGN}10{power}"
    assert typeset(text) == text


def test_characters_that_pdflatex_lacks_are_named():
    assert "in the paper's font: 矩 阵\n" in tabular(named(["a", "矩阵"]))


@pytest.mark.parametrize(
    ("text", "is_number", "lines"),
    [
        ("27.0% [26.1, 27.9]", True, ["27.0%", "[26.1, 27.9]"]),
        ("It takes 1.0 ± 0.2 J", False, ["It takes", "1.0 ± 0.2 J"]),
        ("hip (1%); cuda (2%)", False, ["hip (1%);", "cuda (2%)"]),
        ("implicit_gemm_tilesize", False, ["implicit_", "gemm_tilesize"]),
    ],
)
def test_a_line_ends_where_it_parts_nothing_that_belongs_together(text, is_number, lines):
    assert broken(text, 60, is_number=is_number) == lines


@pytest.mark.parametrize("name", [typeset(name) for name in NAMES], ids=range(len(NAMES)))
def test_breaking_a_name_loses_none_of_it(name):
    assert "".join(broken(name, 50)).replace(" ", "") == name.replace(" ", "")
