"""`wattsweep pack` and `wattsweep report`."""

import warnings
import zipfile
from pathlib import Path
from typing import Annotated

import typer

from wattsweep.errors import WattsweepError, unknown
from wattsweep.samples import paths

_RESULTS = Path("results")


def pack(
    campaign: Annotated[
        str | None,
        typer.Argument(help="The campaign's name or folder. By default, the one in ./config.yaml."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            help="The file to write. By default, NAME.zip beside the campaign's folder.",
        ),
    ] = None,
) -> None:
    """Put a campaign's samples into one file.

    `wattsweep report` rebuilds the report from that file, on any machine.
    """
    from wattsweep.study.packs import write_pack

    root = _source(campaign or _configured_campaign())
    if not root.is_dir():
        raise WattsweepError(f"{root} is a file. Name a campaign, or its folder.")
    named = root if root.name not in ("", "..") else root.resolve()
    path = Path(output or named.parent)
    if path.is_dir() or str(output).endswith("/"):
        path /= f"{named.name}.zip"
    packed = write_pack(root, path)
    for warning in packed.warnings:
        warnings.warn(warning, stacklevel=1)
    print(f"Packed {packed.samples} samples into {path} ({path.stat().st_size / 1e3:,.0f} kB).")
    names = [experiment.name for experiment in packed.saved_plan.experiments]
    names += [program.name for program in packed.saved_plan.traces]
    print(f"Its report will hold: {', '.join(names)}.")
    if packed.unplanned:
        print(f"Samples of earlier studies, which are kept and not reported: {packed.unplanned}.")


def report(
    sources: Annotated[
        list[str],
        typer.Argument(help="Packs, or campaigns by name or folder; or one or two profile files."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The folder to write. By default, one in reports/."),
    ] = None,
    tables: Annotated[
        bool, typer.Option("--tables", help="Print the full tables instead of the summary.")
    ] = False,
) -> None:
    """Rebuild the report of a pack or a campaign, or make that of a profile.

    Several are put side by side in one report. It needs no config and no GPU.
    """
    from wattsweep.pipeline import standalone

    distinct = list({path.resolve(): path for path in map(_source, sources)}.values())
    are_profiles = _are_profiles(distinct)
    if len(distinct) == 1:
        folder = output or Path("reports", standalone.source_name(distinct[0]))
        alone = standalone.report_profile if are_profiles else standalone.report_alone
        alone(distinct[0], folder, tables=tables)
    else:
        folder = output or Path("reports", "side-by-side")
        together = standalone.report_two_profiles if are_profiles else standalone.report_together
        together(distinct, folder, tables=tables)
    print("" if tables else "For the full tables, add --tables.")
    print(f"Report: {folder / 'report.html'}")


def _are_profiles(sources: list[Path]) -> bool:
    """Return whether the sources are profiles. Raise if only some are, or if there are too many."""
    from wattsweep.samples.profile_record import is_profile_file

    profiles = [
        path
        for path in sources
        if path.is_file() and not zipfile.is_zipfile(path)
        if ".json" in path.suffixes or is_profile_file(path)
    ]
    if profiles and (others := [path for path in sources if path not in profiles]):
        raise WattsweepError(
            f"{profiles[0]} is read as a profile, and {others[0]} as a pack or a campaign. They "
            "cannot be put side by side. Report each by itself."
        )
    if len(profiles) > 2:
        raise WattsweepError(
            f"{len(profiles)} profiles were given, and only two can be put side by side. Name the "
            "earlier one, and then the later one."
        )
    return bool(profiles)


def _campaigns() -> list[str]:
    return sorted(path.parent.name for path in _RESULTS.glob("*/samples"))


def _configured_campaign() -> str:
    from wattsweep.study.config.loading import read_config

    config = Path("config.yaml")
    return str((read_config(config) if config.exists() else {}).get("campaign") or "local").strip()


def _source(given: str) -> Path:
    """Return the path of the file or campaign that an argument names, by path or by name."""
    path = Path(given)
    if path.is_file() or (path / paths.SAMPLES).is_dir():
        return path
    if given in _campaigns():
        return _RESULTS / given
    if path.suffix in (".zip", ".json"):
        hint = f" Did you mean {_RESULTS / path}?" if (_RESULTS / path).is_file() else ""
        raise WattsweepError(f"{given}: no such file.{hint or ' Check the path.'}")
    if not _campaigns():
        raise WattsweepError(
            f"{given}: no such pack, and no campaign has samples. Check the path, or measure first."
        )
    raise WattsweepError(f"{unknown('campaign', given, _campaigns())} Or give a path.")
