// Triangular systems.
#include "lapack/routines/triangular.h"

#include "lapack/guards.h"
#include "lapack/residual.h"
#include "lapack/row.h"

namespace blasoff::lapack {
namespace {

Structure structure_of(const Problem& p) {
  return p.diag == Diag::unit ? Structure::unit_diagonal : Structure::general;
}

std::optional<Reason> singular_triangle(const Problem& p) {
  return p.diag == Diag::unit ? std::nullopt : zero_on_diagonal(p.precision(), p.a);
}

class Trtrs final : public UniqueAnswerRow {
 public:
  Signature signature(Precision precision) const override {
    using enum Parameter;
    return {precision, {uplo, trans, diag, n, nrhs, a, lda, b, ldb}};
  }
  void shape(Problem& p) const override {
    p.shape(p.a, p.n, p.n, p.triangle());
    p.shape(p.b, p.n, p.nrhs);
  }
  std::int64_t depth(const Problem& p) const override { return p.nrhs; }
  EffortFit effort(const Problem& p) const override { return substitutions_effort(p, 1); }
  std::optional<Reason> precheck(const Problem& p) const override { return singular_triangle(p); }

  void plan(const Problem& p, Recipe& recipe) const override {
    if (recipe.is_tiled()) {
      recipe.close_with(triangular_solve(p.precision(), p.a, p.trans, p.diag, p.b));
      return;
    }
    const View a = recipe.send(p.a);
    const View b = recipe.send(p.b);
    recipe.add(triangular_solve(p.precision(), a, p.trans, p.diag, b));
    recipe.fetch(p.b, b);
  }

  double residual(const Problem& before, const Problem& after) const override {
    Residual residual(before);
    const Probe y = residual.probe(before.nrhs);
    residual.expect_equal(y.times(after.b).times(before.a, before.trans, structure_of(before)),
                          y.times(before.b));
    return residual.worst();
  }
};

}  // namespace

Call triangular_solve(Precision precision, const View& triangle, Op op, Diag diag, const View& b, Side side) {
  return sweep_of({precision, Family::trsm}, side, triangle, op, diag, b);
}

// As LAPACK's trtri does, it multiplies by the inverse of one half and solves with the other half as it was.
// That makes X·T − I small.
void close_with_inversion(Precision precision, const View& triangle, Diag diag, Recipe& recipe) {
  const std::int64_t order = triangle.rows;
  if (order <= recipe.leaf_order()) {
    const auto invert = [triangle, diag](const CpuLapackCalls& cpu) {
      std::int64_t info = 0;
      cpu.call("trtri", {&triangle.part, &diag, &triangle.rows, triangle.data, &triangle.ld, &info});
    };
    recipe.close_with(CpuStep{invert, blocked_effort(precision, Size(triangle).cube() / 3)});
    return;
  }
  const Range top{0, order / 2};
  const Range bottom{order / 2, order - order / 2};
  const auto [first, second] = triangle.part == Part::upper ? std::pair(top, bottom) : std::pair(bottom, top);
  const View corner = triangle.block(first, second);
  close_with_inversion(precision, triangle.diagonal_block(first), diag, recipe);
  recipe.close_with(sweep_of({precision, Family::trmm}, Side::left, triangle.diagonal_block(first), Op::none,
                             diag, corner));
  recipe.close_with(sweep_of({precision, Family::trsm}, Side::right, triangle.diagonal_block(second),
                             Op::none, diag, corner, -1));
  close_with_inversion(precision, triangle.diagonal_block(second), diag, recipe);
}

KernelCost two_substitutions_cost(const View& factors, const View& b) {
  const double flops = 2.2 * Size(factors).rows * Size(b).elements();
  return {{0.36, 0.36, 0.36}, flops, Size(factors).elements(), flops};
}

EffortFit substitutions_effort(const Problem& p, double triangles) {
  const double elements = triangles * Size(p.a).elements() / 2;
  return {2 * elements * static_cast<double>(p.nrhs), 1.2, 0, elements};
}

BLASOFF_OFFLOADED_ROUTINE(sdcz, trtrs, trtrs, Trtrs())

}  // namespace blasoff::lapack
