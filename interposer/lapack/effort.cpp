#include "lapack/effort.h"

#include <algorithm>

namespace blasoff::lapack {

namespace {

/// In real operations and in elements.
Effort in_real_terms(const Problem& p) {
  const auto [m, n, k, nrhs, least, most] = std::array{static_cast<double>(p.m),
                                                       static_cast<double>(p.n),
                                                       static_cast<double>(p.k),
                                                       static_cast<double>(p.nrhs),
                                                       static_cast<double>(std::min(p.m, p.n)),
                                                       static_cast<double>(std::max(p.m, p.n))};
  const double cube = least * least * least;
  const double lu = most * least * least - cube / 3;
  const double solve = 2 * n * n * nrhs;
  // `weight` is gemm's rate over that of these flops. The serial time is for each element of the matrix.
  const auto effort = [&](double flops, double weight, double serial_nanoseconds, double streamed = 0) {
    return Effort{flops, weight * flops, streamed, serial_nanoseconds * 1e-9 * m * n};
  };
  const Family family = p.routine.family;
  if (is_eigenproblem(family)) {
    const double reduction = cube * (is_generalised(family) ? 8 : 4) / 3;
    if (p.job != 'V') return effort(reduction, 2.1, 12, cube / 6);
    const double vectors = cube * (is_generalised(family) ? 11 : 8) / 3;
    // The plain drivers use QR iteration. A range of values may hold no vector.
    if (family == Family::syev || family == Family::sygv)
      return effort(reduction + 2.5 * vectors, 2, 200, cube / 6);
    const double share = p.range == 'V' ? 0 : static_cast<double>(p.indices.size) / std::max(n, 1.0);
    return effort(reduction + vectors * share, 1.9, 12 + 60 * share, cube / 6);
  }
  // A tall matrix is first reduced by QR.
  const double bidiagonal = std::min(4 * lu, 2 * lu + 8 * cube / 3);
  switch (family) {
    case Family::getrf: return effort(lu, 1.23, 7.6);
    case Family::gesv: return effort(lu + solve, 1.23, 7.6);
    case Family::getri: return effort(cube * 4 / 3, 1.45, 13);
    case Family::getrs:
    case Family::potrs: return effort(solve, 1.2, 0, n * n);
    case Family::trtrs: return effort(solve / 2, 1.2, 0, n * n / 2);
    case Family::potrf: return effort(cube / 3, 1.2, 3.8);
    case Family::posv: return effort(cube / 3 + solve, 1.2, 3.8);
    case Family::potri: return effort(cube * 2 / 3, 1.5, 8);
    case Family::geqrf: return effort(2 * lu, 1.75, 13);
    case Family::orgqr: return effort(4 * m * n * k - 2 * (m + n) * k * k + 4 * k * k * k / 3, 1.8, 20);
    case Family::ormqr: return effort(4 * m * n * k - 2 * (p.side == Side::left ? n : m) * k * k, 1.5, 5);
    case Family::gesdd:
    case Family::gesvd: {
      if (p.u.empty() && p.vt.empty()) return effort(bidiagonal, 1.2, 30, cube * 2 / 3);
      const double vectors =
          2 * least * (p.u.bytes() + p.vt.bytes()) / static_cast<double>(p.a.element_bytes);
      return effort(bidiagonal + vectors + 3 * cube, family == Family::gesvd ? 4 : 2.2, 40, cube * 2 / 3);
    }
    case Family::geev: return effort(cube * (p.job == 'V' || p.job_v == 'V' ? 25 : 10), 1.3, 900, cube / 3);
    case Family::gelsd: return effort(bidiagonal + 4 * m * n * nrhs, 1.5, 30, cube * 2 / 3);
    default: return effort(cube / 3, 1.9, 11);
  }
}

}  // namespace

Effort effort_of(const Problem& problem) {
  Effort effort = in_real_terms(problem);
  const double factor = is_complex(problem.routine.precision) ? 4 : 1;
  effort.flops *= factor;
  effort.gemm_flops *= factor;
  effort.streamed_bytes *= static_cast<double>(element_bytes(problem.routine.precision));
  return effort;
}

}  // namespace blasoff::lapack
