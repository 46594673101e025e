"""Users' own kernels, as the config's `kernels` describes them."""

from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.kernels.own.description import Description
from wattsweep.kernels.own.python import PythonKernel


def own_kernel(name: str, description: Description) -> Kernel:
    """Its files are read when they are first needed."""
    return (PythonKernel if description.is_python else CompiledKernel)(name, description)
