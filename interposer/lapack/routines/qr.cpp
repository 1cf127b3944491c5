// The QR factorisation, and the routines that make Q or multiply by it.
#include "lapack/routines/qr.h"

#include "lapack/guards.h"
#include "lapack/residual.h"
#include "lapack/row.h"

namespace blasoff::lapack {
namespace {

SolverKernel orgqr_kernel(const View& a, const View& tau) {
  const Size size(a);
  return with_32_bit_workspace(
      {.routine = "orgqr",
       .a = a,
       .vector = tau,
       .cost = reflections_cost({1, 1, 2}, 2 * size.lu_flops()),
       .workspace_elements = size.rows * std::min(size.cols, 128.0) + 260 * size.cols});
}

/// Only the reflectors are read. The rest of A may hold anything.
View send_reflectors(const Problem& p, Recipe& recipe) {
  const View a = recipe.on_device(p.a.rows, p.a.cols);
  const auto reflectors_in = [&](const View& matrix) {
    return with_part(matrix.block({0, matrix.rows}, {0, p.k}), Part::lower);
  };
  recipe.send_to(reflectors_in(p.a), reflectors_in(a));
  return a;
}

Probe by_q(const Problem& p, const Probe& x, bool adjoint = false) {
  return x.reflected(p.a, check::elements_of(p.precision(), p.tau), adjoint);
}

class Geqrf final : public OffloadedRow {
 public:
  Signature signature(Precision precision) const override {
    using enum Parameter;
    return {precision, {m, n, a, lda, tau, work, lwork}};
  }
  void shape(Problem& p) const override {
    p.shape(p.a, p.m, p.n);
    Problem::shape_vector(p.tau, p.k, p.precision());
  }
  double least_workspace(const Problem& p, Parameter /*length*/) const override { return Size(p.a).cols; }
  EffortFit effort(const Problem& p) const override { return {2 * Size(p.a).lu_flops(), 1.75, 13}; }
  std::optional<Reason> precheck(const Problem& /*p*/) const override { return std::nullopt; }

  void plan(const Problem& p, Recipe& recipe) const override {
    const View a = recipe.send(p.a);
    guard_scale(p, recipe);
    const View tau = recipe.on_device_like(p.tau);
    recipe.add(geqrf_kernel(a, tau));
    recipe.fetch(p.a, a);
    recipe.fetch(p.tau, tau);
  }

  double residual(const Problem& before, const Problem& after) const override {
    Residual residual(before);
    const Probe x = residual.probe(before.n);
    const View r = with_part(after.a.block({0, before.k}, {0, before.n}), Part::upper);
    residual.expect_equal(x.times(before.a), by_q(after, x.times(r).resized(before.m)));
    return residual.worst();
  }

  bool has_unique_answer(const Problem& /*p*/) const override { return false; }

  // Both sides give R's diagonal the sign that avoids cancellation. They can differ only where a column has
  // nothing below the diagonal: LAPACK then leaves it alone, and another library may reflect it.
  void normalise(const Problem& p, const ColumnLoop& /*loop*/) const override {
    for (std::int64_t j = 0; j < p.k; ++j) {
      if (load(p.precision(), p.tau.at(j, 0)) != 2.0) continue;
      Scan below;
      below.add(p.precision(), p.a.block({j + 1, p.m - j - 1}, {j, 1}));
      if (below.largest != 0) continue;
      store(p.precision(), p.tau.at(j, 0), 0);
      for (std::int64_t col = j; col < p.n; ++col)
        store(p.precision(), p.a.at(j, col), -load(p.precision(), p.a.at(j, col)));
    }
  }
};

class Orgqr final : public UniqueAnswerRow {
 public:
  Signature signature(Precision precision) const override {
    using enum Parameter;
    return {precision, {m, n, k, a, lda, tau, work, lwork}};
  }
  void shape(Problem& p) const override {
    p.shape(p.a, p.m, p.n);
    Problem::shape_vector(p.tau, p.k, p.precision());
  }
  bool accepts(const Problem& p) const override { return p.k <= p.n && p.n <= p.m; }
  double least_workspace(const Problem& p, Parameter /*length*/) const override { return Size(p.a).cols; }
  EffortFit effort(const Problem& p) const override {
    const Size size(p.a);
    const auto k = static_cast<double>(p.k);
    return {4 * size.elements() * k - 2 * (size.rows + size.cols) * k * k + 4 * k * k * k / 3, 1.8, 20};
  }
  std::optional<Reason> precheck(const Problem& /*p*/) const override { return std::nullopt; }

  void plan(const Problem& p, Recipe& recipe) const override {
    const View tau = recipe.send(p.tau);
    const View a = send_reflectors(p, recipe);
    recipe.add(orgqr_kernel(a, tau));
    recipe.fetch(p.a, a);
  }

  double residual(const Problem& before, const Problem& after) const override {
    Residual residual(before);
    const Probe x = residual.probe(before.n);
    residual.expect_equal(x.times(after.a), by_q(before, x.resized(before.m)));
    return residual.worst();
  }
};

class Ormqr final : public UniqueAnswerRow {
 public:
  Signature signature(Precision precision) const override {
    using enum Parameter;
    return {precision, {side, trans, m, n, k, a, lda, tau, c, ldc, work, lwork}};
  }
  std::string_view letters(Precision precision, Parameter flag) const override {
    if (flag != Parameter::trans) return Row::letters(precision, flag);
    return is_complex(precision) ? "NC" : "NT";
  }
  void shape(Problem& p) const override {
    p.shape(p.a, p.side == Side::left ? p.m : p.n, p.k, Part::lower);
    p.shape(p.b, p.m, p.n);
    Problem::shape_vector(p.tau, p.k, p.precision());
  }
  bool accepts(const Problem& p) const override { return p.k <= p.a.rows; }
  double least_workspace(const Problem& p, Parameter /*length*/) const override { return vectors_in_c(p); }
  EffortFit effort(const Problem& p) const override {
    const auto k = static_cast<double>(p.k);
    return {4 * Size(p.b).elements() * k - 2 * vectors_in_c(p) * k * k, 1.5, 5};
  }
  std::optional<Reason> precheck(const Problem& /*p*/) const override { return std::nullopt; }

  void plan(const Problem& p, Recipe& recipe) const override {
    const View tau = recipe.send(p.tau);
    const View a = send_reflectors(p, recipe);
    const View c = recipe.send(p.b);
    recipe.add(ormqr_kernel(a, tau, p.side, p.trans, c));
    recipe.fetch(p.b, c);
  }

  double residual(const Problem& before, const Problem& after) const override {
    Residual residual(before);
    const Probe x = residual.probe(before.n);
    const bool adjoint = before.trans != Op::none;
    const Probe expected = before.side == Side::left ? by_q(before, x.times(before.b), adjoint)
                                                     : by_q(before, x, adjoint).times(before.b);
    residual.expect_equal(x.times(after.b), expected);
    return residual.worst();
  }

 private:
  static double vectors_in_c(const Problem& p) {
    return static_cast<double>(p.side == Side::left ? p.n : p.m);
  }
};

}  // namespace

KernelCost reflections_cost(ColumnMicroseconds latency, double flops, double streamed) {
  return {latency, 1.3 * flops, streamed, 0.6 * flops};
}

KernelCost qr_cost(const Size& size) {
  return reflections_cost({3, 4.6, 8.4}, 2 * size.lu_flops(), 16 * size.elements());
}

SolverKernel geqrf_kernel(const View& a, const View& tau) {
  const Size size(a);
  return {.routine = "geqrf",
          .a = a,
          .vector = tau,
          .cost = qr_cost(size),
          .workspace_elements = 1100 * size.cols};
}

SolverKernel ormqr_kernel(const View& reflectors, const View& tau, Side side, Op op, const View& c) {
  const Size size(reflectors);
  const double flops = (4 - 2 * size.least() / size.most()) * size.least() * Size(c).elements();
  const double workspace = size.elements() + Size(c).elements() + size.cols * size.cols +
                           520 * (Size(c).rows + Size(c).cols + size.cols);
  return with_32_bit_workspace({.routine = "ormqr",
                                .a = reflectors,
                                .b = c,
                                .vector = tau,
                                .op = op,
                                .side = side,
                                .cost = reflections_cost({1, 1, 2}, flops, 2 * size.elements()),
                                .workspace_elements = workspace});
}

BLASOFF_OFFLOADED_ROUTINE(sdcz, geqrf, geqrf, Geqrf())
BLASOFF_OFFLOADED_ROUTINE(sdcz, orgqr, ungqr, Orgqr())
BLASOFF_OFFLOADED_ROUTINE(sdcz, ormqr, unmqr, Ormqr())

}  // namespace blasoff::lapack
