// Checking a LAPACK call's results against its inputs, at a cost that grows as n².
#pragma once

#include <algorithm>
#include <limits>

#include "check/probe.h"
#include "lapack/problem.h"

namespace blasoff::lapack {

using check::Probe;
using check::Structure;

/// Collects the worst of several errors, each as a multiple of what rounding can give.
///
/// LAPACK's routines are backward stable: an error is at most a modest multiple of n·ε, times the sizes of
/// the matrices that were multiplied. A `Probe` tracks those sizes, so the condition number does not enter.
class Residual {
 public:
  explicit Residual(const Problem& problem)
      : precision_(problem.precision()),
        tolerance_(epsilon_of(precision_) * (256 + 2 * static_cast<double>(std::max(problem.m, problem.n)))) {
  }

  Probe probe(std::int64_t length) const { return {precision_, length}; }

  /// `slack` is for a bound that has a further factor.
  void expect_equal(const Probe& x, const Probe& y, double slack = 1) { add(x.distance_from(y) / slack); }
  void expect_equal(double x, double y, double size) { add(std::fabs(x - y) / size); }
  void expect_zero(const Probe& x, double slack = 1) { add(x.relative_size() / slack); }
  void expect(bool condition) { add(condition ? 0 : std::numeric_limits<double>::infinity()); }

  /// The columns of `op(q)`.
  void expect_orthonormal(const View& q, Op op = Op::none) {
    if (q.empty()) return;
    const Probe y = probe(op == Op::none ? q.cols : q.rows);
    expect_equal(y.times(q, op).times(q, op == Op::none ? Op::adjoint : Op::none), y);
  }

  double worst() const { return worst_; }

 private:
  /// NaN is left out. It means that the check itself has overflowed, or that it is 0 over 0.
  void add(double error) { worst_ = std::max(worst_, error / tolerance_); }

  Precision precision_;
  double tolerance_;
  double worst_ = 0;
};

}  // namespace blasoff::lapack
