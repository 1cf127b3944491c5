// A level-3 call's arithmetic as a sum of products L·Rᵀ, whatever its routine.
#pragma once

#include "check/projection.h"

namespace blasoff::check {

struct Term {
  Scalar scale;
  /// L has a line for each row of the result, and R one for each column. The depth is summed over.
  std::array<MatrixReader, 2> factors;
};

/// For trsm, whose B must by then hold the solution, the terms add up to alpha times the old B.
inline std::vector<Term> terms_of(const Call& call) {
  const Family family = call.routine.family;
  if (has_side(family)) {
    Structure structure = is_hermitian(family) ? Structure::hermitian : Structure::symmetric;
    if (is_sweep(family)) structure = call.diag == Diag::unit ? Structure::unit_diagonal : Structure::general;
    const View& dense = is_sweep(family) ? call.c : call.b;
    const Scalar scale = family == Family::trsm ? 1 : call.alpha;
    if (call.side == Side::left)
      return {{scale, {rows_of(call.a, call.op_a, structure), columns_of(dense, Op::none)}}};
    return {{scale, {rows_of(dense, Op::none), columns_of(call.a, call.op_a, structure)}}};
  }
  if (!is_rank_update(family))
    return {{call.alpha, {rows_of(call.a, call.op_a), columns_of(call.b, call.op_b)}}};
  const auto outer = [&](Scalar scale, const View& x, const View& y) {
    return Term{scale, {rows_of(x, call.op_a), columns_of(y, other_op_of(call))}};
  };
  if (is_rank_k(family)) return {outer(call.alpha, call.a, call.a)};
  return {outer(call.alpha, call.a, call.b), outer(second_alpha_of(call), call.b, call.a)};
}

}  // namespace blasoff::check
