"""The file that holds one configuration's occupancy at one size."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from wattsweep import files
from wattsweep.errors import WattsweepError


class Occupancy(BaseModel):
    """The first two are measured, and nothing ever stands in for them."""

    achieved_occupancy_pct: float | None = None
    eligible_warps_pct: float | None = None
    theoretical_occupancy_pct: float | None = None
    occupancy_note: str = ""  # why one of them is absent


def write_occupancy(path: Path, occupancy: Occupancy) -> None:
    files.replace(path, occupancy.model_dump_json(indent=2) + "\n")


def read_occupancy(path: Path) -> Occupancy:
    try:
        return Occupancy.model_validate_json(files.read_text(path))
    except ValidationError as error:
        raise WattsweepError(
            f"{path}: not a whole occupancy file. Delete it to profile again."
        ) from error
