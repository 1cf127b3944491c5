#pragma once

#include "blas/call.h"

namespace blasoff {

/// Visits gemms that together do these lines of a gemmt, and write only its triangle. A triangle is a
/// rectangle and two smaller triangles.
template <class Visitor>
void for_each_gemm_of(const Call& gemmt, Range lines, const Visitor& visit) {
  const auto block = [&](Range rows, Range cols) {
    const Range depth{0, gemmt.k};
    visit(gemm_of(gemmt, gemmt.alpha, gemmt.op_a, op_block(gemmt.a, gemmt.op_a, rows, depth), gemmt.op_b,
                  op_block(gemmt.b, gemmt.op_b, depth, cols), gemmt.beta, gemmt.c.block(rows, cols)));
  };
  if (lines.size <= 1) return block(lines, lines);
  const Range first{lines.first, lines.size / 2};
  const Range second{first.end(), lines.size - first.size};
  if (gemmt.uplo == Uplo::upper) {
    block(first, second);
  } else {
    block(second, first);
  }
  for (const Range half : {first, second}) for_each_gemm_of(gemmt, half, visit);
}

}  // namespace blasoff
