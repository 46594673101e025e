"""A user's .cu or .cl file, read and checked once, and its text for each variant."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wattsweep.axes import Configuration, join_parameters, split_parameters
from wattsweep.errors import WattsweepError
from wattsweep.framework_traits import CUDA_SUFFIX, TRAITS
from wattsweep.kernels.base import BLOCK_MACROS, source_prelude
from wattsweep.kernels.directives import Directives, function_name
from wattsweep.kernels.own import constants, macros, options, signatures, sources, templates
from wattsweep.kernels.own.description import Description
from wattsweep.kernels.own.expressions import BUILT_IN_NAMES, Variables

_BOOLEAN_MACROS = {"false": "0", "true": "1"}  # OpenCL's preprocessor knows neither word


class PreparedSource:
    """One source of a kernel. Creating it raises WattsweepError if it disagrees with the config.

    `also_used` names the parameters that the kernel's `initial` takes.
    """

    def __init__(
        self, path: Path, entry: str, description: Description, also_used: Sequence[str]
    ) -> None:
        self._path, self._description = path, description
        self.is_cuda = path.suffix.casefold() == CUDA_SUFFIX
        self.function = function_name(entry)
        self._template = entry if self.is_cuda and "<" in entry else None
        text = sources.read_source(path)
        self._code = code = sources.without_comments(text)
        if description.has_real:
            macros.refuse_own_real(code, path)
        if self._template:
            text = templates.without_instantiations(text, code, self.function)
        self._signatures = signatures.Signatures(
            text, path, self._template or self.function, description
        )
        text = self._signatures.exported()
        if self.is_cuda and description.constants:
            text = constants.exported(text, path, description.constant_arrays)
        self.text = text
        self.unfilled_constants = (
            constants.unfilled(code, self.function, description.constant_arrays)
            if self.is_cuda
            else ()  # OpenCL's compilers demand an initialiser
        )
        if re.search(r"\bextern\s+__shared__", code) and not description.shared_bytes:
            raise WattsweepError(f"{path}: it has dynamic shared memory. Give `shared_bytes`.")
        # These reach the kernel as arguments or as template arguments, and so are no macros.
        self._passed = {argument.name for argument in description.declared}
        if self._template:
            named = re.findall(r"\w+", self._template.partition("<")[2])
            self._passed |= templates.declared_names(code).intersection([*named, *BLOCK_MACROS])
        used = set(re.findall(r"\w+", code)).difference(self._passed, description.parameters)
        self.block_macros = [name for name in BLOCK_MACROS if name in used]
        self._refuse_unused_parameters(also_used)

    def includes(self, header: str) -> bool:
        """Return whether it includes one of the compiler's headers."""
        return bool(re.search(rf"#\s*include\W+{re.escape(header)}", self._code))

    @property
    def has_unread_header(self) -> bool:
        """Whether it includes a user's header that only the compiler finds, and no hash covers."""
        return bool(re.search(r"#\s*include\b(?!\s*<)", self._code))

    def refuse_variant(self, configuration: Configuration, names: Variables) -> None:
        """Raise WattsweepError if a variant's values do not suit the source."""
        macros.refuse_undefined_words(self._code, self._path, self.macros(configuration))
        if instance := self._instance(configuration, names):
            self._signatures.refuse_mismatch(instance)

    def for_variant(
        self, configuration: Configuration, names: Variables, block: Sequence[int]
    ) -> str:
        """Return the text to compile, given the values that a variant's expressions can name."""
        chosen = split_parameters(configuration.parameters)
        listed = options.for_framework(self._description.compiler_options, configuration.framework)
        directives = Directives(
            options=tuple(options.filled(option, chosen) for option in listed),
            instance=self._instance(configuration, names),
        )
        defined = replace(configuration, parameters=join_parameters(self.macros(configuration)))
        undefined = "".join(f"#undef {name}\n" for name in BLOCK_MACROS if name in self._passed)
        return directives.line + source_prelude(defined, block) + undefined + self.text

    def _instance(self, configuration: Configuration, names: Variables) -> str | None:
        if self._template is None:
            return None
        values: Mapping[str, str] = {
            **{name: str(names[name]) for name in BUILT_IN_NAMES if name in names},
            **{name: str(names[name.lower()]) for name in BLOCK_MACROS},
            **split_parameters(configuration.parameters),
        }
        return templates.instance(self._template, values)

    def macros(self, configuration: Configuration) -> dict[str, str]:
        """Return the parameters that a variant gets as macros, with their values."""
        chosen = split_parameters(configuration.parameters).items()
        return {
            n: _BOOLEAN_MACROS.get(value, value) for n, value in chosen if n not in self._passed
        }

    def _refuse_unused_parameters(self, also_used: Sequence[str]) -> None:
        """Raise WattsweepError if sweeping a parameter would change nothing."""
        description, path = self._description, self._path
        defined = [name for name in description.parameters if name not in self._passed]
        blocks = [name for name in BLOCK_MACROS if name not in self._passed]
        macros.refuse_redefined(self._code, path, [*defined, *blocks])
        elsewhere = [*description.arguments, *description.constants, *description.block]
        elsewhere += [*description.grid, *description.threads, description.shared_bytes or ""]
        elsewhere += [*also_used, (self._template or "").partition("<")[2]]
        for name, traits in TRAITS.items():
            if traits.source_suffix == path.suffix.casefold():
                listed = options.for_framework(description.compiler_options, name)
                elsewhere += map(options.value_of, listed)
        macros.refuse_unused(" ".join([self._code, *elsewhere]), path, defined)
