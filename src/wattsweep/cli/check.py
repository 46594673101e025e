"""`wattsweep check`: the study's own kernels against a git revision."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsweep import files
from wattsweep.cli.options import (
    JsonRowsOption,
    MarkdownOption,
    gating,
    parse_threshold,
    print_json,
)
from wattsweep.errors import WattsweepError, shortened

if TYPE_CHECKING:
    from wattsweep.report.terminal.regressions import RegressionAnswer


def check(
    against: Annotated[
        str, typer.Option(metavar="REV", help="The git revision to compare with, such as main.")
    ],
    threshold: Annotated[
        str, typer.Option(metavar="SHARE", help="The rise in energy or time that is a regression.")
    ] = "2%",
    budget: Annotated[
        str,
        typer.Option(
            metavar="TIME",
            help="The time for each configuration and size, after its first round. Three rounds "
            "are made in any case.",
        ),
    ] = "20s",
    configfile: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A config that overrides ./config.yaml; repeatable."),
    ] = None,
    measures_all: Annotated[
        bool, typer.Option("--all", help="Also measure compiled kernels that have not changed.")
    ] = False,
    markdown: MarkdownOption = None,
    as_json: JsonRowsOption = False,
) -> None:
    """Test whether the study's own kernels cost more energy or time than at a git revision.

    Both versions are measured in interleaved rounds on one device, until that is decided or the
    budget ends. The working tree is not touched. Exits with 0 for no regression, 1 for one, 3 if
    that is undecided, and 2 for an error.
    """
    from wattsweep.analysis.verdicts.regressions import exit_status

    most_rise, budget_s = parse_threshold("--threshold", threshold), _parse_budget_s(budget)
    local = [Path("config.yaml")] if Path("config.yaml").exists() or not configfile else []
    with gating(markdown):
        configs = [*local, *(configfile or [])]
        answer = _answer(against, configs, most_rise, budget_s, measures_all=measures_all)
        if markdown:
            files.replace(markdown, answer.as_markdown())
        if as_json:
            print_json(answer.outcomes.to_dict("records"))
            print(*answer.notes, *answer.sentences(), sep="\n", file=sys.stderr)
        else:
            answer.print()
    raise typer.Exit(exit_status(answer.outcomes))


def _answer(
    against: str, configs: list[Path], threshold: float, budget_s: float, *, measures_all: bool
) -> "RegressionAnswer":
    from wattsweep.analysis.verdicts.comparison import Criteria
    from wattsweep.checking.cases import find_cases
    from wattsweep.checking.revision import copied
    from wattsweep.checking.rounds import CheckRule, RegressionCheck
    from wattsweep.checking.sides import Sides, find_hardware
    from wattsweep.report.terminal.regressions import RegressionAnswer
    from wattsweep.study.config.loading import load_study

    study = load_study(configs)
    if not study.kernels.keys() & study.catalogue.keys():
        raise WattsweepError(
            f"{configs[-1]}: no experiment has a kernel of your own, and the built-in ones are the "
            "same at any revision. Describe yours under `kernels`, and name it in an experiment."
        )
    rule = CheckRule(
        threshold=threshold,
        budget_s=budget_s,
        criteria=Criteria(level=study.significance_level, margin=study.equivalence_margin),
        skips_unchanged=not measures_all,
    )
    with copied(against) as revision:
        cases, notes = find_cases(study, configs, hardware := find_hardware(study), revision)
        if not cases:
            name = hardware.device.name
            raise WattsweepError(f"nothing can be checked on {name}. {' '.join(notes)}")
        checker = RegressionCheck(study, revision, Sides(study, hardware, revision), rule)
        outcomes = checker.outcomes(cases)
    return RegressionAnswer(outcomes, threshold, revision.name, [*notes, *checker.notes])


def _parse_budget_s(text: str) -> float:
    from wattsweep.study.config import values

    try:
        return float(values.budget(text if not text.strip().isdigit() else f"{text}s")[:-1])
    except ValueError:
        raise WattsweepError(
            f"--budget is {shortened(text)!r}. Write a time from 1 s to 10 days, such as 20s."
        ) from None
