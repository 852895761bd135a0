"""Print a plan as one fused CUDA kernel, and choose how to launch it. Nothing here needs a GPU."""

from __future__ import annotations

from dataclasses import dataclass

from hymkit.bridge.plan import Plan

_MAX_LANES = 512
_BLOCK_THREADS = 128
_SHARED_TARGET = 24 * 1024  # Small enough for several blocks to share a multiprocessor.
_SCRATCH_BYTES = 2**27
_SCRATCH_BLOCKS = 512

_TEMPLATE = """\
// A team of threads serves one point. It fills the nodes level by level, then writes the entries.
// Row 0 of jets, nodes and out is a value; the other rows are its derivatives.
template <class Real> struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;
  __device__ Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  __device__ Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
};
struct alignas(8) Pair { int left, right; };

template <class C> __device__ inline C product(const C* nodes, int width, Pair pair, int row) {
  const C* at = nodes + row * width;
  const C first = at[pair.left] * nodes[pair.right];
  return row == 0 ? first : first + nodes[pair.left] * at[pair.right];
}

template <class C>
__device__ inline void evaluate_point(
    const int* __restrict__ levels, const Pair* __restrict__ factors, const Pair* __restrict__ terms,
    const C* __restrict__ coefficients, const int* __restrict__ starts, const C* __restrict__ jets,
    C* __restrict__ out, C* nodes, int rows, int size, int depth, int lane, int lanes) {
  const int given = levels[0], width = levels[depth];
  for (int item = lane; item < rows * given; item += lanes) {
    const int row = item / given, node = item % given;
    C one = {};
    one.re = row == 0;
    nodes[row * width + node] = node == 0 ? one : jets[row * (given - 1) + node - 1];
  }
  __syncthreads();
  for (int level = 0; level < depth; ++level) {
    for (int step = lane; step < levels[level + 1] - levels[level]; step += lanes) {
      const int node = levels[level] + step;
      const Pair pair = factors[node];
      for (int row = 0; row < rows; ++row) nodes[row * width + node] = product(nodes, width, pair, row);
    }
    __syncthreads();
  }
ENTRIES
  __syncthreads();
}

extern __shared__ Complex<double> shared_nodes[];

#define KERNEL(name, C) \\
  extern "C" __global__ void __launch_bounds__(MAX_LANES) name( \\
      const int* levels, const Pair* factors, const Pair* terms, const C* coefficients, const int* starts, \\
      const C* jets, C* out, C* scratch, long long count, int rows, int size, int depth, int spills) { \\
    const long long room = rows * levels[depth], team = threadIdx.y, teams = blockDim.y; \\
    for (long long first = blockIdx.x * teams; first < count; first += gridDim.x * teams) { \\
      /* A team past the last point has no lane in any loop, but still meets every barrier. */ \\
      const long long point = first + team < count ? first + team : first; \\
      const int lane = first + team < count ? threadIdx.x : 0x7fffffff; \\
      const C* from = jets + point * rows * (levels[0] - 1); \\
      C* to = out + point * rows * size; \\
      if (spills) \\
        evaluate_point(levels, factors, terms, coefficients, starts, from, to, \\
                       scratch + (blockIdx.x * teams + team) * room, rows, size, depth, lane, blockDim.x); \\
      else \\
        evaluate_point(levels, factors, terms, coefficients, starts, from, to, \\
                       (C*)shared_nodes + team * room, rows, size, depth, lane, blockDim.x); \\
    } \\
  }
KERNEL(evaluate_complex64, Complex<float>)
KERNEL(evaluate_complex128, Complex<double>)
"""

_MONOMIAL_ENTRIES = """\
  for (int entry = lane; entry < size; entry += lanes) {
    const Pair pair = terms[entry];
    const C scale = coefficients[entry], right = nodes[pair.right];
    const C a = scale * nodes[pair.left], b = scale * right;
    out[entry] = a * right;
    for (int row = 1; row < rows; ++row)
      out[row * size + entry] = nodes[row * width + pair.left] * b + a * nodes[row * width + pair.right];
  }"""

_SUMMED_ENTRIES = """\
  for (int item = lane; item < rows * size; item += lanes) {
    const int row = item / size, entry = item % size;
    C sum = {};
    for (int term = starts[entry]; term < starts[entry + 1]; ++term)
      sum = sum + coefficients[term] * product(nodes, width, terms[term], row);
    out[item] = sum;
  }"""


@dataclass(frozen=True)
class Launch:
    """Blocks of `teams` points with `lanes` threads each. The nodes are in shared memory, or else in
    `scratch` complex numbers of global memory. `scalars` are the kernel's arguments after `count`."""

    blocks: int
    lanes: int
    teams: int
    shared_bytes: int
    scratch: int
    scalars: tuple[int, ...]


def cuda_source(plan: Plan) -> str:
    """The kernels evaluate_complex64 and evaluate_complex128. Sizes are arguments, so plans share them."""
    entries = _MONOMIAL_ENTRIES if plan.is_monomial else _SUMMED_ENTRIES
    return _TEMPLATE.replace("ENTRIES", entries).replace("MAX_LANES", str(_MAX_LANES))


def choose_launch(plan: Plan, count: int, rows: int, itemsize: int, shared_limit: int) -> Launch:
    """The launch for `count` points with `rows` = 1 + m, given the shared memory that a block may have."""
    room = rows * len(plan.factors)
    work = max(plan.size // 8 if plan.is_monomial else rows * plan.size, room * itemsize // 256, 4)
    lanes = min(_MAX_LANES, 1 << (work - 1).bit_length())
    spills = room * itemsize > shared_limit
    scalars = (rows, plan.size, len(plan.levels) - 1, int(spills))
    if spills:
        blocks = max(1, min(count, _SCRATCH_BLOCKS, _SCRATCH_BYTES // (room * itemsize)))
        return Launch(blocks, lanes, 1, 0, blocks * room, scalars)
    teams = max(1, min(_BLOCK_THREADS // lanes, min(_SHARED_TARGET, shared_limit) // (room * itemsize)))
    return Launch(min(-(-count // teams), 2**31 - 1), lanes, teams, teams * room * itemsize, 0, scalars)
