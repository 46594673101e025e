"""What real kernels use: constants, templates, options, a block of their own and 16-bit floats."""

import dataclasses

import numpy as np
import pytest
from support import real_kernels
from support.builders import LIMITS, gpu, keys, plan
from support.real_kernels import (
    CONSTANTS,
    FILTER,
    FLOATS,
    KNOWN_ANSWERS,
    NARROW,
    SIZE,
    STAGING,
    TEMPLATE,
    KnownAnswer,
    built_variants,
    planned,
)

from wattsweep.errors import WattsweepError, WrongOutput
from wattsweep.frameworks import cuda, hip_toolchains, modules
from wattsweep.frameworks.base import LaunchRefused
from wattsweep.frameworks.hip import Hip
from wattsweep.kernels import floats
from wattsweep.kernels.directives import Directives
from wattsweep.kernels.inputs import RandomInputs, fill_source
from wattsweep.kernels.own import constants, declarations
from wattsweep.kernels.problems import Launch
from wattsweep.measurement.kernel_runs.workload import Workload
from wattsweep.study.feasibility import refuse_infeasible


@pytest.fixture
def hip(gpus):
    gpus("amd")
    return Hip(*Hip.devices())


def sources_of(made):
    configurations = [member.configuration for member in made.sizes]
    return [made.kernel(one).source(one, SIZE) for one in configurations]


@pytest.mark.parametrize("name", KNOWN_ANSWERS)
def test_a_kernel_gives_its_known_answer_in_hip(hip, tmp_path, name):
    KNOWN_ANSWERS[name].check(tmp_path, hip)


def test_the_range_of_a_type_is_exact():
    assert floats.range_of(floats.named(floats.BF16)) == (-(2**128) + 2**120, 2**128 - 2**120)
    assert floats.range_of(floats.named("uint64")) == (0, 2**64 - 1)


def test_hipblas_multiplies_in_bf16(hip):
    workload = real_kernels.check_library_gemm_in_bf16(hip, 24)
    workload.refill()
    workload.launches = 1
    with pytest.raises(WrongOutput):
        workload.verify()


IN_OPENCL = KnownAnswer(
    """\
__kernel void k(__global const half *h, __global const ushort *b, __global half *y, int n,
                __constant float *taps)
{
    int i = get_global_id(0);
    float widened = i < n ? as_float((uint)b[i] << 16) : 0;
    if (i < n) vstore_half(taps[i % 2] * vload_half(i, h) + widened + get_local_size(0) / BY, i, y);
}
""",
    {
        "arguments": "const half h[n], const bf16 b[n], half y[n], int n",
        "constants": "float taps[2]",
        "parameters": {"BX": [8, 16]},
        "block": "2 * BX",
        "compiler_options": {"opencl": ["-DBY=16"], "cuda": ["--use_fast_math"]},
    },
    lambda h, b, taps, y: [np.resize(taps, SIZE) * h + b + shift for shift in (1, 2)],
    error=2**-9,
)


def test_a_kernel_gives_its_known_answer_in_opencl(cpu_framework, tmp_path):
    IN_OPENCL.check(tmp_path, cpu_framework)


def test_16_bit_inputs_are_what_the_host_expects_and_outputs_have_their_tolerance(
    cpu_framework, tmp_path
):
    def workload(scale):
        (tmp_path / "r.py").write_text(
            "import numpy as np\ndef reference(h, b, taps, n):\n"
            f"    return {scale} * (np.resize(taps, n) * h + b + 1)"
        )
        kernel = IN_OPENCL.kernel | {"reference": str(tmp_path / "r.py")}
        made = planned(tmp_path, IN_OPENCL.source, kernel, {"BX": 8}, ("opencl",))
        return Workload(*built_variants(made, cpu_framework), SIZE, seed=1)

    right = workload(1)
    for name in "hb":
        dtype = right.problem.arrays[name].dtype
        expected = RandomInputs(1).values_at(name, np.arange(SIZE), dtype)
        np.testing.assert_array_equal(right.read(name, 0, SIZE).astype(float), expected)
    assert 0 < right.verify().worst_error < 0.1
    with pytest.raises(WrongOutput, match=r"y\[\d+\] is"):
        workload(1.03).verify()


def test_nvrtc_compiles_them_and_their_symbols_are_found(tmp_path):
    nvrtc = pytest.importorskip("cupy").cuda.nvrtc

    def compiled(source, architecture="sm_90"):
        defaults = (f"-arch={architecture}", *cuda.IEEE_OPTIONS)
        options = cuda.overridden(defaults, Directives.of(source).options)
        return cuda.cached_image(nvrtc, source, options)

    (filtering,) = sources_of(CONSTANTS.plan(tmp_path, "cuda"))
    for architecture in ("sm_90", "compute_90"):
        image, _ = compiled(filtering, architecture)
        found = [modules.variable_symbols(image, name) for name in ("taps", "offset")]
        assert found == [["taps"], ["_ZN6tables6offsetE"]]
    symbols = [compiled(source)[1] for source in sources_of(TEMPLATE.plan(tmp_path, "cuda"))]
    assert symbols == ["_Z1kIdLi2EEvPKT_PS0_i", "_Z1kIdLi3EEvPKT_PS0_i"]
    for case in (NARROW, STAGING):
        assert all(b"\0k\0" in compiled(one)[0] for one in sources_of(case.plan(tmp_path, "cuda")))
    assert b"\0fill_random\0" in compiled(fill_source(floats.named(floats.BF16)))[0]


def test_hipcc_compiles_cudas_16_bit_types_in_a_templates_instance(tmp_path):
    hipcc = hip_toolchains.amd() or pytest.skip("needs hipcc")
    source = NARROW.source.replace('extern "C"', "template <class T>").replace("real", "T")
    kernel = NARROW.kernel | {"entry": "k<real>"}
    (text,) = sources_of(planned(tmp_path, source, kernel, {"precision": "bf16"}, ("hip",)))
    assert "bfloat16" in hip_toolchains.instance_symbol(text, hipcc.kernel(text, "gfx90a"))


def test_16_bit_precisions_are_left_out_with_a_note_where_a_kernel_lacks_them(tmp_path):
    precisions = {"precision": ["f32", "half", "bfloat16"]}
    kernel = {"arguments": "real y[n]"}
    made = planned(tmp_path, "__global__ void k(real *y) {}", kernel, precisions)
    assert keys(made) == ["k-cuda-f32-none-b256", "k-cuda-bf16-none-b256"]
    assert made.sweeps[0].note == "k has no f16 unless its source includes cuda_fp16.h."
    made = planned(tmp_path, "kernel void k(global real *y) {}", kernel, precisions, ("opencl",))
    assert made.sweeps[0].note == "k has no f16 in opencl. k has no bf16 in opencl."
    assert plan({"precision": "bf16"}).sweeps[0].note == "gemm_naive has no bf16."


def test_a_python_workload_gets_a_name_for_bf16_that_numpy_knows(tmp_path):
    work = "import numpy\ndef work(n, precision, dtype):\n"
    (tmp_path / "w.py").write_text(work + "    return lambda: (precision, numpy.ones(n, dtype))")
    kernels = {"work": {"source": str(tmp_path / "w.py")}}
    made = plan({"kernel": "work", "size": 1, "precision": "bf16"}, kernels=kernels)
    configuration = made.runs[0].configuration
    precision, ones = made.kernel(configuration).prepare(configuration, 1, seed=1)[0]()
    assert precision == "bf16"
    assert ones.view(np.uint16) == 0x3F80


def test_the_samples_of_an_earlier_release_keep_their_folders(tmp_path):
    """The names are those that the release 8d9b687 gives."""
    own = planned(tmp_path, FILTER, FLOATS).runs[0].folder
    library = plan({"kernel": "gemm_blas", "framework": "cuda", "precision": "f16"}).runs[0].folder
    assert own == "k-cuda-none-none-b256-59585853"
    assert library == "gemm_blas-cuda-f16-none-92a6f0c1"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("__global__ void k(float *y) { y[0] = c[0]; }", "c"),
        ("__global__ void k(float *y) { y[0] = given[0] + filled[0]; }", ""),
        ("__global__ void other(float *y) { y[0] = c[0]; } __global__ void k(float *y) {}", ""),
        ("__global__ void k(float *y, float c[]) { y[0] = c[0]; }", ""),
        ('__global__ void k() { printf("c }"); }', ""),
        ("#define AT(i) \\\n d[i]\n__global__ void k(float *y) { y[0] = AT(0); }", "d"),
        ("__constant__ struct { int a; } e; __constant__ A<int, 2> f{1}; void k() { e; f; }", "e"),
        ("#define FIXED __constant__\nFIXED float e[N == 1 ? 2 : 3]; void k() { *e; }", "e"),
        ("#if A\nvoid f(int) {\n#else\nvoid f() {\n#endif\n} void k() { *c + *d; }", "cd"),
        ("__constant__ int e[][1] = {" + "{1}, " * 40 + "}\nvoid k() {}", ""),  # lacks a semicolon
        ("__device__ float *p = c; __global__ void k(float *y) { y[0] = *p; }", "c"),
        ("struct F { __device__ float operator()() { return *d; } }; void k() { F()(); }", "d"),
        ("__device__ float operator+(A a, A b) { return *c; } void k(A a) { a + a; }", "c"),
        (
            "namespace n { template <int N = 2> __device__ float f(int i) { return c[i]; } }\n"
            'extern "C" { __global__ void __launch_bounds__(64) k() { if (*d) { n::f(0); } } }',
            "cd",
        ),
    ],
)
def test_a_constant_is_unfilled_only_if_the_entry_can_read_it(code, expected):
    head = (
        "__constant__ float c[4], given[2] = {1, 2}, filled[2];\n__device__ __constant__ int d[1];"
    )
    filled = [declarations.parse("float filled[2]")]
    assert constants.unfilled(f"{head}\n{code}", "k", filled) == tuple(expected)


@pytest.mark.parametrize(
    ("case", "changes", "message"),
    [
        (CONSTANTS, {"constants": "float tap[4]"}, "Did you mean 'taps'"),
        (
            CONSTANTS,
            {"constants": "double taps[4]"},
            "taps holds float, and `constants` says double",
        ),
        (CONSTANTS, {"constants": "float taps"}, "needs a length"),
        (NARROW, {"arguments": "float16 h[n]"}, "float16 is ambiguous. Write `half`"),
        (CONSTANTS, {"entry": "k<float>"}, "k is no template"),
        (CONSTANTS, {"compiler_options": "-I/usr"}, "#include them by their path"),
        (TEMPLATE, {"entry": "k"}, r"`entry: k<float, FACTOR>`"),
        (TEMPLATE, {"entry": "k<float, FACTOR>"}, "x is an array of double"),
        (TEMPLATE, {"block": "BX / 5"}, "BX / 5 is 12.8, and must be a whole number"),
        (
            NARROW,
            {"arguments": NARROW.kernel["arguments"].replace("bf16", "half")},
            "array of half",
        ),
        (NARROW, {"arguments": NARROW.kernel["arguments"].replace("0.5", "1e5")}, "not fit half"),
        (STAGING, {"parameters": {"KIB": 60}}, "needs 61440 bytes of shared memory"),
    ],
)
def test_a_fault_in_the_description_is_refused_before_any_run(tmp_path, case, changes, message):
    def check():
        made = planned(tmp_path, case.source, case.kernel | changes)
        refuse_infeasible(made, made.runs, {"cuda": gpu()})

    with pytest.raises((WattsweepError, ValueError), match=message):
        check()


def test_shared_memory_may_reach_the_opt_in_limit_with_the_static_part(tmp_path):
    limits = dataclasses.replace(LIMITS, opt_in_shared_bytes=65536)
    made = STAGING.plan(tmp_path, "cuda", KIB=64)
    refuse_infeasible(made, made.runs, {"cuda": gpu(limits=limits)})
    launch = Launch(entry="k", grid=(1,), block=(64,), arguments=(), dynamic_shared_bytes=65536)
    needs = modules.KernelResources(most_threads=64, registers=200, static_shared_bytes=4)
    with pytest.raises(LaunchRefused, match="needs 65540 bytes of shared memory, 4 of them static"):
        needs.refuse(launch, limits.most_shared_bytes)


def test_a_users_options_replace_the_defaults_that_they_contradict():
    defaults = ("-arch=sm_90", *cuda.IEEE_OPTIONS)
    assert cuda.overridden(defaults, ["--use_fast_math"]) == ("-arch=sm_90", "--use_fast_math")
    found = cuda.overridden(defaults, ["-ftz=true", "--gpu-architecture=sm_90a"])
    assert found == (*cuda.IEEE_OPTIONS[1:], "-ftz=true", "--gpu-architecture=sm_90a")


def test_a_space_is_refused_only_if_none_of_its_variants_fits(tmp_path):
    some, none = (STAGING.plan(tmp_path, "cuda", KIB=kib) for kib in ([16, 60], [50, 60]))
    refuse_infeasible(some, some.runs, {"cuda": gpu()})
    with pytest.raises(WattsweepError, match=r"(?s)(?=.*KIB=50)(?=.*KIB=60).*lower `shared_bytes`"):
        refuse_infeasible(none, none.runs, {"cuda": gpu()})
