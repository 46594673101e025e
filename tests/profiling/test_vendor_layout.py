"""The library's declarations against NVIDIA's headers and libraries, where those are installed."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from wattsweep.frameworks import native
from wattsweep.profiling import injection

FIELDS = {
    ("kernel_activity", "CUpti_ActivityKernel9"): "start_ns=start end_ns=end device=deviceId "
    "shape.grid=gridX shape.block=blockX correlation=correlationId name=name",
    ("memory_activity", "CUpti_ActivityMemcpy5"): "direction=copyKind start_ns=start end_ns=end "
    "device=deviceId correlation=correlationId",
    ("memory_activity", "CUpti_ActivityMemset4"): "start_ns=start device=deviceId "
    "correlation=correlationId",
    ("memory_activity", "CUpti_ActivityMemcpyPtoP4"): "start_ns=start device=deviceId "
    "peer_correlation=correlationId",
    ("call", "CUpti_CallbackData"): "function=functionName arguments=functionParams "
    "status=functionReturnValue symbol=symbolName correlation=correlationId",
    ("plain_launch", "cuLaunchKernel_params"): "shape=gridDimX shared_bytes=sharedMemBytes "
    "parameters=kernelParams extra=extra",
    ("plain_launch", "cuLaunchCooperativeKernel_params"): "shape=gridDimX parameters=kernelParams",
    ("configured_launch", "cuLaunchKernelEx_params"): "function=f parameters=kernelParams",
    ("launch_config", "CUlaunchConfig"): "stream=hStream attribute_count=numAttrs",
    ("kernel_node", "CUDA_KERNEL_NODE_PARAMS"): "shape=gridDimX parameters=kernelParams "
    "extra=extra kernel=kern context=ctx",
    ("allocating_call", "cuMemHostAlloc_params"): "address=pp bytes=bytesize",
    ("allocating_call", "cuMemHostRegister_v2_params"): "address=p bytes=bytesize",
    ("allocating_call", "cuMemAllocManaged_params"): "address=dptr bytes=bytesize",
    ("memset_call", "cuMemsetD8Async_params"): "value=uc count=N",
    ("memset_call", "cuMemsetD32_v2_params"): "value=ui count=N",
    ("memset_node", "CUDA_MEMSET_NODE_PARAMS"): "bytes=elementSize width=width height=height",
    ("event", "nvtxEventAttributes_t"): "message_type=messageType message=message",
}
CONSTANTS = (
    "COPY=CUPTI_ACTIVITY_KIND_MEMCPY MEMSET=CUPTI_ACTIVITY_KIND_MEMSET AT_EXIT=CUPTI_API_EXIT "
    "CONCURRENT_KERNEL=CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL PEER_COPY=CUPTI_ACTIVITY_KIND_MEMCPY2 "
    "DRIVER_DOMAIN=CUPTI_CB_DOMAIN_DRIVER_API FORCED=CUPTI_ACTIVITY_FLAG_FLUSH_FORCED "
    "INVALID_VALUE=CUDA_ERROR_INVALID_VALUE "
    "MEMORY_TYPE=CU_POINTER_ATTRIBUTE_MEMORY_TYPE IS_MANAGED=CU_POINTER_ATTRIBUTE_IS_MANAGED "
    "DEVICE_ORDINAL=CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL HOST_MEMORY=CU_MEMORYTYPE_HOST "
    "KERNEL_NODE=CU_GRAPH_NODE_TYPE_KERNEL COPY_NODE=CU_GRAPH_NODE_TYPE_MEMCPY "
    "MEMSET_NODE=CU_GRAPH_NODE_TYPE_MEMSET EMPTY_NODE=CU_GRAPH_NODE_TYPE_EMPTY"
)
RANGES = """\
#include <nvtx3/nvToolsExt.h>
int main(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("own");
    nvtxEventAttributes_t event = {.messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringA(domain, "inner");
    nvtxRangePushA("outer");
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);
    nvtxRangePushA("aten::mm, seq = 3");
    return nvtxRangePop() != 1 || nvtxRangePop() != 0;
}
"""


@pytest.fixture
def cuda():
    """Return the folder of the wheels of CUDA 13's CUPTI, runtime, crt and NVTX."""
    needed = ("cupti.h", "cuda.h", "crt", "nvtx3")
    for folder in (Path(root, "nvidia/cu13") for root in sys.path):
        if all((folder / "include" / name).exists() for name in needed):
            return folder
    pytest.skip("needs nvidia-cuda-cupti, nvidia-cuda-runtime, nvidia-cuda-crt and nvidia-nvtx")


def output_of(text, tmp_path, *options, **environment):
    subprocess.run(
        ["cc", "-w", *options, "-x", "c", "-", "-o", tmp_path / "a"], input=text.encode()
    )
    return subprocess.check_output(tmp_path / "a", env=os.environ | environment, text=True).split()


def test_offsets_and_constants_are_those_of_the_headers(cuda, tmp_path):
    pairs = [pair.split("=") for pair in CONSTANTS.split()]
    for (ours, theirs), fields in FIELDS.items():
        named = (field.split("=") for field in fields.split())
        pairs += [(f"offsetof(struct {ours}, {a})", f"offsetof({theirs}, {b})") for a, b in named]

    def values(head, expressions):
        body = "".join(f'printf("%d ", (int){one});' for one in expressions)
        text = f"{head}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{ {body} }}"
        return output_of(text, tmp_path, f"-I{cuda / 'include'}")

    own, vendors = zip(*pairs, strict=True)
    headers = "#include <cupti.h>\n#include <nvtx3/nvToolsExt.h>"
    assert values(injection.source(), own) == values(headers, vendors)


def test_cupti_has_every_function_that_is_loaded(cuda):
    names = set(re.findall(r"X\((cupti\w+),", injection.source()))
    libraries = [ctypes.CDLL(cuda / "lib" / one) for one in ("libcupti.so.13", "libcheckpoint.so")]
    assert {name for name in names if any(hasattr(one, name) for one in libraries)} == names


def test_nvtx_hands_its_ranges_to_the_library(cuda, tmp_path):
    with native.built(injection.source()) as library:
        hooks = {"NVTX_INJECTION64_PATH": str(library), "WATTSWEEP_EXCHANGE": str(tmp_path)}
        output_of(RANGES, tmp_path, f"-I{cuda / 'include'}", **hooks)
    (log,) = tmp_path.glob("*.log")
    assert log.read_text() == "range 1 0 outer\nrange 2 1 inner\nrange 3 1 aten::mm\n"
