// A call's arithmetic as a sum of products L·Rᵀ, whatever its routine, read straight from the operands.
#pragma once

#include <vector>

#include "blas/elementwise.h"

namespace blasoff {

/// A matrix with a line for each row (L) or column (R) of the result. Its other index, the depth, is summed
/// over.
struct Factor {
  View view;
  bool lines_are_columns = false;
  bool conjugate = false;
  /// Where `view` begins in the whole matrix, if it is only a tile of that.
  std::int64_t first_row = 0;
  std::int64_t first_col = 0;

  /// Calls `visit(line, depth, value)` for the elements that may be other than 0, in the order of memory.
  /// `T` is the type of an element, and `value` is a double or a `Scalar`.
  template <class T, class Visitor>
  void for_each(const Call& call, Range lines, Range depth, Visitor visit) const {
    for_each_stored<T>(lines, depth, visit);
    if (view.part == Part::full) return;
    const Family family = call.routine.family;
    if (!is_sweep(family))
      Factor{view, !lines_are_columns, conjugate != is_hermitian(family)}.for_each_stored<T>(lines, depth,
                                                                                             visit);
    for (std::int64_t i = std::max(lines.first, depth.first); i < std::min(lines.end(), depth.end()); ++i) {
      const Scalar value = square_entry(call, i, i);
      if constexpr (std::is_floating_point_v<T>) {
        visit(i, i, value.real());
      } else {
        visit(i, i, value);
      }
    }
  }

 private:
  /// Of a triangle, without the diagonal.
  template <class T, class Visitor>
  void for_each_stored(Range lines, Range depth, Visitor& visit) const {
    const Range rows = lines_are_columns ? depth : lines;
    const Range cols = lines_are_columns ? lines : depth;
    for (std::int64_t col = cols.first; col < cols.end(); ++col) {
      const std::int64_t first = view.part == Part::lower ? std::max(rows.first, col + 1) : rows.first;
      const std::int64_t end = view.part == Part::upper ? std::min(rows.end(), col) : rows.end();
      const T* column = reinterpret_cast<const T*>(view.at(0, col - first_col));
      if (lines_are_columns) {
        for (std::int64_t row = first; row < end; ++row) visit(col, row, widened(column[row - first_row]));
      } else {
        for (std::int64_t row = first; row < end; ++row) visit(row, col, widened(column[row - first_row]));
      }
    }
  }

  static double widened(double value) { return value; }
  template <class Real>
  Scalar widened(std::complex<Real> value) const {
    return {value.real(), conjugate ? -value.imag() : value.imag()};
  }
};

struct Term {
  Scalar scale;
  std::array<Factor, 2> factors;  ///< L and R.
};

/// For trsm, whose B must by then hold the solution, they add up to alpha times the old B.
inline std::vector<Term> terms_of(const Call& call) {
  const Family family = call.routine.family;
  const auto left = [](const View& x, Op op) { return Factor{x, op != Op::none, op == Op::adjoint}; };
  const auto right = [](const View& x, Op op) { return Factor{x, op == Op::none, op == Op::adjoint}; };
  if (has_side(family)) {
    const View& dense = is_sweep(family) ? call.c : call.b;
    const Scalar scale = family == Family::trsm ? 1 : call.alpha;
    if (call.side == Side::left) return {{scale, {left(call.a, call.op_a), right(dense, Op::none)}}};
    return {{scale, {left(dense, Op::none), right(call.a, call.op_a)}}};
  }
  if (!is_rank_update(family)) return {{call.alpha, {left(call.a, call.op_a), right(call.b, call.op_b)}}};
  const Op other = other_op_of(call);
  const auto outer = [&](Scalar scale, const View& x, const View& y) {
    return Term{scale, {left(x, call.op_a), right(y, other)}};
  };
  if (is_rank_k(family)) return {outer(call.alpha, call.a, call.a)};
  return {outer(call.alpha, call.a, call.b), outer(second_alpha_of(call), call.b, call.a)};
}

}  // namespace blasoff
