"""The study's own kernels as a revision describes them."""

from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wattsweep.checking.leaks import refuse_changed_files
from wattsweep.checking.revision import Revision
from wattsweep.errors import WattsweepError, listed
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own import frozen_texts, own_kernel
from wattsweep.kernels.own.description import Description
from wattsweep.study.config.loading import last_value
from wattsweep.study.config.schema import Study

_MOST_NAMED = 8


class EarlierKernels:
    """The study's own kernels at a revision.

    `kernels` has each by name: None if it is new, or the reason if it cannot be compared. `notes`
    says what else differs between the configs. A config file that the revision lacks is taken from
    the working tree.
    """

    def __init__(self, study: Study, configs: Sequence[Path], revision: Revision) -> None:
        self._revision, self.notes = revision, list[str]()
        names = sorted(study.kernels.keys() & study.catalogue.keys())
        paths = [old if (old := revision.counterpart(one)).is_file() else one for one in configs]
        self.kernels: dict[str, Kernel | str | None]
        try:
            origin, entries = last_value(paths, "kernels")
        except WattsweepError as error:
            self.kernels = dict.fromkeys(names, str(error))
            return
        entries = entries if isinstance(entries, dict) else {}
        self._is_committed = origin is None or origin.is_relative_to(revision.copy)
        self.kernels = {n: self._read(n, entries[n]) if n in entries else None for n in names}
        if not self._is_committed:
            self.notes.append(
                f"{origin} is not in the revision, so both sides have today's entries of "
                "`kernels`, and only their files are compared."
            )
        with suppress(WattsweepError):
            if last_value(paths, "experiments")[1] != last_value(configs, "experiments")[1]:
                self.notes.append("The experiments have changed. Both sides ran today's.")
        if gone := listed(sorted(entries.keys() - study.kernels.keys()), _MOST_NAMED):
            self.notes.append(f"Only the revision has {gone}.")
            renamed = f"it may have been {gone} there. Rename a kernel in a commit of its own."
            self.kernels = {name: found or renamed for name, found in self.kernels.items()}

    def _read(self, name: str, entry: Any) -> Kernel | str | None:
        revision = self._revision
        try:
            folder = revision.counterpart(Path(Description.model_validate(entry).folder))
            with chdir(revision.counterpart(Path.cwd())), frozen_texts.noting() as read:
                description = Description.model_validate(entry | {"folder": str(folder)})
                sources = [description.path(source) for source in description.source]
                if not self._is_committed and not any(map(Path.exists, sources)):
                    return None
                for source in sources:
                    if not source.resolve().is_relative_to(revision.copy):
                        return f"{source} is outside it. Commit that file, and use a relative path."
                (kernel := own_kernel(name, description)).definition()
                refuse_changed_files(revision, read)
                return kernel
        except ValidationError as error:
            return f"its entry in `kernels` is not valid: {error.errors()[0]['msg']}"
        except WattsweepError as error:
            return str(error)
