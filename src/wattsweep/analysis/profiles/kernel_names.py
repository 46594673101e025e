"""Turns the symbols of kernels into names that people can read."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

_LAMBDA = re.compile(r"::\{lambda\(([^(){}]*)\)#\d+\}")
_PARENTHESES = re.compile(r"\([^()]*\)(?: const)?")
_SCOPE = re.compile(r"\b\w+::|::")
_ELEMENT_TYPE = re.compile(r"Half|BFloat16|Float8\w*|float|double|long|bool|complex")
# What all of the kernels that cuDNN and cuBLAS generate have in their names.
_BOILERPLATE = re.compile(r"^cudnn_generated_(fort_native_)?|_warpgroupsize\w+_(cudnn|cublas)$")
# The words that PyTorch has in the template arguments of many kernels, whatever they compute.
_FILLER = re.compile(
    r"\d\w*|gpu_kernel_impl\w*|\w*OffsetCalculator|(Load|Store)With\w+|(A|B)?UnaryFunctor"
    r"|BinaryFunctor|ReduceOp|func_wrapper_t|OpaqueType|\w*TensorListMetadata|[aA]rray|operator"
    r"|char|int|short|signed|unsigned|const|true|false|void"
)


@cache
def _demangler() -> Callable[[bytes], bytes | None]:
    """Return the C++ library's demangler, or one that knows no name if there is no such library."""
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return lambda symbol: None
    function = library["__cxa_demangle"]
    function.restype = ctypes.c_void_p

    def demangle(symbol: bytes) -> bytes | None:
        if not (address := function(symbol, None, None, None)):
            return None
        name = ctypes.string_at(address)
        library.free(ctypes.c_void_p(address))
        return name

    return demangle


def demangled(symbol: str) -> str:
    """Return a C++ symbol as it is written in source, and any other name as it is."""
    is_mangled = re.fullmatch(r"_Z[\w.$]+", symbol, re.ASCII)
    name = _demangler()(symbol.encode()) if is_mangled else None
    return name.decode() if name else symbol


def short_name(full_name: str) -> str:
    """Return a demangled name without its return type, namespaces and parameters.

    Of the template arguments of a PyTorch kernel, only the functors and the element type are kept.
    """
    name = full_name.removeprefix("void ").replace("(anonymous namespace)::", "")
    name, count = _LAMBDA.sub(r" \1", _BOILERPLATE.sub("", name)), 1
    while count:
        name, count = _PARENTHESES.subn("", name)
    name = _SCOPE.sub("", re.sub(r"::operator\b", " ", name)).strip()
    function, bracket, arguments = name.partition("<")
    if not bracket or "at::native::" not in full_name:
        return name.replace(" >", ">") or full_name
    words = [w for w in dict.fromkeys(re.findall(r"\w+", arguments)) if not _FILLER.fullmatch(w)]
    types = [word for word in words if _ELEMENT_TYPE.fullmatch(word)]
    kept = [word for word in words if word not in types] + types[:1]
    return f"{function}<{', '.join(kept)}>" if kept else function
