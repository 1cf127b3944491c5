#include "cpu/portable.h"

#include "blas/elementwise.h"

namespace blasoff::cpu {
namespace {

/// The new value of element (i, j). For trmm and trsm it reads other elements of the result, so it depends on
/// the order in which `run_portably` visits them.
Scalar new_entry(const Call& call, std::int64_t i, std::int64_t j) {
  const auto [precision, family] = call.routine;
  if (family == Family::trsm && call.has_arithmetic()) {
    const Scalar right_side = call.alpha * load(precision, call.c.at(i, j));
    store(precision, call.c.at(i, j), 0);
    const std::int64_t line = call.side == Side::left ? i : j;
    return (right_side - product_entry(call, i, j)) / square_entry(call, line, line);
  }
  Scalar value = 0;
  if (call.has_arithmetic()) value = (is_rank_2k(family) ? 1 : call.alpha) * product_entry(call, i, j);
  const bool real_diagonal = i == j && is_hermitian(family) && writes_triangle(family);
  if (call.beta != 0.0) {
    const Scalar old = load(precision, call.c.at(i, j));
    value += call.beta * (real_diagonal ? old.real() : old);
  }
  return real_diagonal ? value.real() : value;
}

}  // namespace

void run_portably(const Call& call) {
  if (!call.is_valid() || (!call.has_arithmetic() && call.beta == 1.0)) return;
  const bool ascending = !is_sweep(call.routine.family) || call.sweeps_upward();
  for (std::int64_t col = 0; col < call.n; ++col) {
    for (std::int64_t row = 0; row < call.m; ++row) {
      const std::int64_t i = ascending ? row : call.m - 1 - row;
      const std::int64_t j = ascending ? col : call.n - 1 - col;
      if (call.c.refers_to(i, j)) store(call.routine.precision, call.c.at(i, j), new_entry(call, i, j));
    }
  }
}

}  // namespace blasoff::cpu
