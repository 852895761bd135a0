"""One grid holds every back end to sympy. Without a GPU the CUDA kernel runs on the host."""

import ctypes
import functools
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from hymkit.bridge.errors import BackendError, InputError
from hymkit.bridge.evaluators import BACKENDS, check_backend, evaluator
from hymkit.bridge.numba_kernel import NumbaKernel
from hymkit.bridge.plain import Polynomials
from hymkit.bridge.plan import checked, make_plan
from hymkit.bridge.print_cuda import choose_launch, cuda_source
from hymkit.bridge.print_jax import JaxKernel

x = sympy.symbols("x:25")
I = sympy.I  # noqa: E741


def sparse_entries():
    rng = np.random.default_rng(0)
    return [
        sum((k + 1 + I) * sympy.prod(x[j] for j in rng.integers(0, 25, 6)) for k in range(entry % 3))
        for entry in range(24)
    ]


# name: (variables, shape, entries)
CASES = {
    "equation": (3, (), [sympy.expand((x[0] + 2 * I * x[1] - x[2] / 3) ** 5)]),
    "map": (3, (2, 2), [x[0] ** 3 + sympy.sqrt(2) * x[1] ** 3, 0, 1 + I + x[2], x[0] * x[1] * x[2]]),
    "basis": (3, (2, 1, 3), [x[0] ** 20, 0, I * x[0] ** 7 * x[1] * x[2] ** 12, 3, x[1], 2 * x[0] ** 20]),
    "sparse": (25, (4, 6), sparse_entries()),
    "linear": (2, (2,), [x[1], 5]),
    "zero": (2, (3,), [0, 0, 0]),
    "empty": (2, (4, 0), []),
}


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def lower(variables, shape, entries):
    terms = [
        (index, *term)
        for index, entry in enumerate(entries)
        for term in sympy.Poly(entry, x[:variables]).terms()
    ]
    return Polynomials(
        shape,
        np.array([term[0] for term in terms], int),
        np.array([term[1] for term in terms], int).reshape(-1, variables),
        np.array([complex(term[2]) for term in terms], complex),
    )


def draw_jets(count, rows, variables):
    """Points near the unit torus and tangents. The first point is 0, and the second has a zero coordinate."""
    rng = np.random.default_rng(1)
    shape = (count, rows, variables)
    jets = rng.uniform(0.9, 1.1, shape) * np.exp(2j * np.pi * rng.random(shape))
    jets[:1, 0] = jets[1:2, 0, 1] = 0
    return jets


@functools.cache
def by_sympy(case):
    variables, shape, entries = CASES[case]
    jets = draw_jets(5, 4, variables)
    symbols = x[:variables]
    table = [[sympy.sympify(entry), *(sympy.diff(entry, symbol) for symbol in symbols)] for entry in entries]
    function = sympy.lambdify(symbols, table)
    values = np.array([function(*z) for z in jets[:, 0]], complex).reshape(5, len(entries), 1 + variables)
    derivatives = np.einsum("nev,nmv->nme", values[:, :, 1:], jets[:, 1:])
    expected = np.concatenate([values[:, None, :, 0], derivatives], axis=1)
    return lower(*CASES[case]), jets, expected.reshape(5, 4, *shape)


@pytest.fixture(scope="module")
def cuda_on_host(tmp_path_factory):
    @functools.cache
    def build(source):
        if not shutil.which("g++"):
            pytest.skip("g++ is not installed")
        folder = tmp_path_factory.mktemp("cuda")
        (folder / "kernel.cu").write_text(source)
        shim = Path(__file__).with_name("cuda_on_host.h")
        flags = ["-std=c++20", "-shared", "-fPIC", "-pthread", f"-I{folder}", "-x", "c++"]
        subprocess.run(["g++", *flags, shim, "-o", folder / "kernel.so"], check=True)
        return ctypes.CDLL(str(folder / "kernel.so"))

    def run(polynomials, jets, shared_limit):
        plan = make_plan(checked(polynomials))
        count, rows, _ = jets.shape
        launch = choose_launch(plan, count, rows, jets.itemsize, shared_limit)
        assert launch.shared_bytes <= shared_limit
        out = np.full((count, rows, *plan.shape), np.nan, jets.dtype)
        arrays = [
            *plan.tables(jets.dtype),
            np.ascontiguousarray(jets),
            out,
            np.empty(launch.scratch, jets.dtype),
        ]
        pointers = (ctypes.c_void_p * 8)(*(array.ctypes.data for array in arrays))
        # Fewer blocks than points, so that blocks come round again.
        numbers = (ctypes.c_longlong * 8)(
            min(launch.blocks, 2), launch.lanes, launch.teams, count, *launch.scalars
        )
        build(cuda_source(plan)).launch(jets.itemsize, pointers, numbers)
        return out

    return run


@pytest.fixture(params=BACKENDS)
def backend(request):
    return available(request.param)


def available(name):
    try:
        check_backend(name)
    except BackendError as error:
        pytest.skip(str(error))
    return name


@pytest.fixture(params=[*BACKENDS, "cuda-shared-on-host", "cuda-spilled-on-host"])
def evaluate(request, cuda_on_host):
    if request.param.endswith("on-host"):
        return functools.partial(cuda_on_host, shared_limit=2**17 if "shared" in request.param else 0)
    name = available(request.param)
    return lambda polynomials, jets: evaluator(polynomials, name)(
        jets[:, 0], jets[:, 1:] if jets.shape[1] > 1 else None
    )


@pytest.mark.parametrize(("dtype", "rows"), [(np.complex128, 4), (np.complex128, 1), (np.complex64, 2)])
@pytest.mark.parametrize("case", CASES)
def test_values_and_derivatives_match_sympy(evaluate, case, dtype, rows):
    polynomials, jets, expected = by_sympy(case)
    found = evaluate(polynomials, jets[:, :rows].astype(dtype))
    assert found.dtype == dtype and found.shape == expected[:, :rows].shape
    tolerance = 100 * np.finfo(dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected[:, :rows], rtol=0, atol=tolerance)
    assert np.all(np.asarray(found)[0][expected[0, :rows] == 0] == 0)


@pytest.mark.parametrize(("variables", "size", "count"), [(3, 600, 101), (12, 6000, 5)])
def test_large_bases_match_powers(evaluate, variables, size, count):
    """Enough points for a CPU to work in uneven blocks; then more nodes than a GPU's shared memory holds."""
    rng = np.random.default_rng(2)
    exponents = rng.multinomial(20, np.ones(variables) / variables, size)
    scales = rng.normal(size=size) + 0j
    jets = draw_jets(count + 2, 4, variables)[2:]
    values = scales * np.prod(jets[:, :1] ** exponents, axis=2)
    expected = values[:, None] * ((jets / jets[:, :1]) @ exponents.T)
    expected[:, 0] = values
    found = evaluate(Polynomials((size,), np.arange(size), exponents, scales), jets)
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@given(st.lists(st.tuples(*[st.integers(0, 70)] * 3), min_size=1, max_size=8))
def test_a_plan_builds_each_monomial_from_earlier_levels(exponents):
    size = len(exponents)
    plan = make_plan(checked(Polynomials((size,), np.arange(size), np.array(exponents), np.ones(size))))
    nodes = np.eye(4, 3, -1, dtype=int)
    for start, stop in zip(plan.levels, plan.levels[1:], strict=False):
        nodes = np.concatenate([nodes, nodes[plan.factors[start:stop]].sum(axis=1)])
    assert np.array_equal(nodes[plan.terms].sum(axis=1), exponents)
    assert len(plan.levels) <= 8


def test_evaluators_compose_with_jit_and_vmap(backend):
    polynomials, jets, expected = by_sympy("map")
    function = evaluator(polynomials, backend)

    @jax.jit
    def chain(jets):
        return jax.vmap(lambda part: function(part[:, 0] / 2, part[:, 1:] / 2))(2 * jets) + 1

    found = chain(np.stack([jets, jets[::-1]]))
    np.testing.assert_allclose(found, np.stack([expected, expected[::-1]]) + 1, atol=1e-13)


def test_queued_calls_keep_their_order(backend):
    rotate = evaluator(lower(2, (2,), [I * x[1], x[0]]), backend)
    start = z = jnp.asarray(draw_jets(20_000, 1, 2)[:, 0])
    for _ in range(16):
        z = rotate(2 * z)[:, 0] / 2
    assert np.array_equal(z, start)


def test_shared_tangents_real_points_and_no_points(backend):
    function = evaluator(lower(2, (), [x[0] ** 2 * x[1]]), backend)
    assert np.array_equal(function(np.array([[2.0, 3.0]]), np.eye(2)), [[12, 12, 4]])
    assert function(np.zeros((0, 2), complex), np.zeros((0, 3, 2))).shape == (0, 4)


def test_repeated_and_unsorted_terms_add_up(backend):
    polynomials = Polynomials((2,), np.array([1, 0, 1]), np.array([[2], [1], [2]]), np.array([1, 1j, 2]))
    assert np.array_equal(evaluator(polynomials, backend)(np.array([[2 + 0j]])), [[[2j, 12]]])


def test_jax_derivatives_match_autodiff():
    polynomials, jets, expected = by_sympy("basis")
    _, derivative = jax.jvp(evaluator(polynomials), (jets[:, 0],), (jets[:, 1],))
    np.testing.assert_allclose(derivative[:, 0], expected[:, 1], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_numba_keeps_every_bit_on_its_route_from_another_device(dtype):
    function = evaluator(by_sympy("map")[0], "numba")
    jets = by_sympy("map")[1].astype(dtype)
    found = jax.jit(NumbaKernel(function.plan).through_host)(jets)
    assert found.dtype == dtype
    assert np.array_equal(found.reshape(5, 4, 2, 2), function(jets[:, 0], jets[:, 1:]))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.parametrize("case", ["basis", "map"])
def test_nvcc_compiles_the_kernels(case, tmp_path):
    (tmp_path / "kernel.cu").write_text(cuda_source(evaluator(by_sympy(case)[0]).plan))
    subprocess.run(["nvcc", "-std=c++17", "-ptx", "kernel.cu"], cwd=tmp_path, check=True)
    assert ".entry evaluate_complex128" in (tmp_path / "kernel.ptx").read_text()


def test_cupy_takes_no_memory_of_its_own():
    polynomials, jets, _ = by_sympy("basis")
    found = evaluator(polynomials, available("cupy"))(jets[:, 0], jets[:, 1:]).block_until_ready()
    assert {device.platform for device in found.devices()} == {"gpu"}
    assert sys.modules["cupy"].get_default_memory_pool().total_bytes() == 0


def test_the_cache_goes_by_content_and_keeps_its_own_copy():
    polynomials = lower(2, (1,), [7 * x[0]])
    first = evaluator(polynomials)
    assert evaluator(lower(2, (1,), [7 * x[0]])) is first
    assert evaluator(lower(2, (1, 1), [7 * x[0]])) is not first
    polynomials.coefficients[0] = 8
    assert evaluator(polynomials)(np.ones((1, 2))).item() == 8
    assert first(np.ones((1, 2))).item() == 7


def test_the_source_is_the_code_that_runs():
    polynomials, jets, expected = by_sympy("sparse")
    function = evaluator(polynomials)
    namespace = JaxKernel(function.plan).tables
    exec(function.source, namespace)
    np.testing.assert_allclose(namespace["evaluate"](jets).reshape(expected.shape), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["torch", "JAX", None])
def test_an_unknown_backend_is_refused(name):
    with pytest.raises(InputError, match="numba"):
        check_backend(name)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_cupy_without_a_gpu_says_what_to_do():
    with pytest.raises(BackendError, match='needs a GPU.*backend="jax"'):
        evaluator(by_sympy("map")[0], "cupy")


@pytest.mark.parametrize(
    ("z", "tangents"),
    [((3,), None), ((4, 2), None), ((4, 3), (4, 1, 2)), ((4, 3), (5, 1, 3)), ((4, 3), (3,))],
)
def test_arrays_of_the_wrong_shape_are_refused(z, tangents):
    with pytest.raises(InputError, match="shape"):
        evaluator(by_sympy("map")[0])(np.ones(z), tangents and np.ones(tangents))


@pytest.mark.parametrize(
    ("entries", "exponents", "coefficients"),
    [
        ([2], [[1]], [1]),
        ([0], [[-1]], [1]),
        ([0], [[0.5]], [1]),
        ([0], [[1]], [np.nan]),
        ([0], [[1]], [1, 2]),
    ],
)
def test_malformed_polynomials_are_refused(entries, exponents, coefficients):
    with pytest.raises(InputError):
        evaluator(Polynomials((2,), np.array(entries), np.array(exponents), np.array(coefficients)))
