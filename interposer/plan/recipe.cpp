#include "plan/recipe.h"

#include <algorithm>
#include <bit>

#include "plan/tiling.h"

namespace blasoff {

namespace {

class RecipeMaker {
  using SolverStep = lapack::SolverStep;
  using Kind = SolverStep::Kind;

 public:
  RecipeMaker(const lapack::Problem& problem, std::byte* memory, Math math)
      : p_(problem), math_(math), memory_(memory != nullptr ? std::bit_cast<std::uintptr_t>(memory) : 4096) {
    recipe_.infos = place(4, 1, sizeof(int));
  }

  Recipe make(SvdMethod method) {
    const Family family = p_.routine.family;
    if (lapack::is_eigenproblem(family)) {
      eigenproblem();
    } else if (lapack::is_svd(family)) {
      svd(method);
    } else if (family == Family::geqrf || family == Family::orgqr || family == Family::ormqr) {
      qr();
    } else {
      linear_system();
    }
    return recipe_;
  }

 private:
  View place(std::int64_t rows, std::int64_t cols, std::int64_t size) {
    const View view{std::bit_cast<std::byte*>(memory_ + recipe_.bytes), rows, cols,
                    std::max<std::int64_t>(1, device_ld(rows, size)), size};
    recipe_.bytes += round_up(view.pitch_bytes() * cols, 256);
    return view;
  }

  View place(std::int64_t rows, std::int64_t cols) { return place(rows, cols, p_.a.element_bytes); }

  View place_like(const View& host) {
    View view = place(host.rows, host.cols, host.element_bytes);
    view.part = host.part;
    return view;
  }

  View send(const View& host, bool is_hermitian = false) {
    return recipe_.inputs.add({host, place_like(host), is_hermitian}).device;
  }

  void fetch(const View& host, const View& device, bool has_real_diagonal = false) {
    if (!host.empty()) recipe_.results.add({host, device, has_real_diagonal});
  }

  void add(SolverStep step) {
    step.precision = p_.routine.precision;
    step.math = math_;
    step.info = recipe_.infos.at(static_cast<std::int64_t>(recipe_.steps.size()), 0);
    recipe_.steps.add(step);
  }

  View adjoint_of(const View& matrix) {
    const View result = place(matrix.cols, matrix.rows);
    add({.kind = Kind::adjoint, .a = matrix, .b = result});
    return result;
  }

  /// cuSOLVER takes up to 1.8 times as long over an upper triangle, and turning one costs far less.
  void cholesky(const View& a) {
    if (a.part == Part::lower) return add({.kind = Kind::potrf, .a = a});
    const std::int64_t edge = std::min<std::int64_t>(a.rows, 512);
    const View scratch = place(edge, edge);
    View lower = a;
    lower.part = Part::lower;
    add({.kind = Kind::mirror, .a = a, .b = scratch});
    add({.kind = Kind::potrf, .a = lower});
    add({.kind = Kind::mirror, .a = lower, .b = scratch});
  }

  void linear_system() {
    const Family family = p_.routine.family;
    const bool is_lu = p_.a.part == Part::full;
    const bool factorises = family == Family::getrf || family == Family::gesv || family == Family::potrf ||
                            family == Family::posv;
    const View a = send(p_.a, factorises && !is_lu);
    if (is_lu) recipe_.pivots = place(p_.k, 1, sizeof(std::int64_t));
    if (factorises && !is_lu) {
      cholesky(a);
    } else if (factorises || family == Family::potri) {
      add({.kind = is_lu ? Kind::getrf : Kind::potri, .a = a, .vector = recipe_.pivots});
    }
    if (factorises || family == Family::potri) fetch(p_.a, a, !is_lu);
    // cuSOLVER has no getri.
    if (family == Family::getri) recipe_.identity = place(p_.n, p_.n);
    const View b = p_.b.empty() ? recipe_.identity : send(p_.b);
    if (b.empty()) return;
    const Kind kind = is_lu ? Kind::getrs : (family == Family::trtrs ? Kind::trsm : Kind::potrs);
    add({.kind = kind, .a = a, .b = b, .vector = recipe_.pivots, .op = p_.trans, .diag = p_.diag});
    fetch(p_.b.empty() ? p_.a : p_.b, b);
  }

  // cuSOLVER finds the whole spectrum even for a range, so the range is chosen on the host.
  void eigenproblem() {
    View a = send(p_.a, true);
    const View b = p_.b.empty() ? View{} : send(p_.b, true);
    recipe_.values = place_like(p_.w);
    add({.kind = b.empty() ? Kind::syevd : Kind::sygvd,
         .a = a,
         .b = b,
         .vector = recipe_.values,
         .wants_vectors = !p_.u.empty(),
         .itype = static_cast<int>(p_.itype)});
    fetch(p_.b, b, true);
    a.part = Part::full;
    fetch(p_.u, a);
  }

  void svd(SvdMethod method) {
    const bool wants_vectors = !p_.u.empty() || !p_.vt.empty();
    const bool is_polar = method == SvdMethod::polar && wants_vectors;
    // gesvd takes no wide matrix. The adjoint has the same factors, the other way round.
    const bool is_turned = !is_polar && p_.m < p_.n;
    const View a = is_turned ? adjoint_of(send(p_.a)) : send(p_.a);
    recipe_.values = place_like(p_.w);
    const bool is_full = p_.u.cols > p_.k || p_.vt.rows > p_.k;
    const View left = wants_vectors ? place(a.rows, is_full ? a.rows : p_.k) : View{};
    const View right = wants_vectors ? place(a.cols, is_full ? a.cols : p_.k) : View{};
    add({.kind = is_polar ? Kind::gesvdp : Kind::gesvd,
         .a = a,
         .b = left,
         .v = right,
         .vector = recipe_.values,
         .wants_vectors = wants_vectors});
    if (!p_.u.empty()) fetch(p_.u, is_turned ? adjoint_of(right) : left);
    if (!p_.vt.empty()) fetch(p_.vt, is_turned ? adjoint_of(left) : (is_polar ? adjoint_of(right) : right));
  }

  void qr() {
    if (p_.routine.family == Family::geqrf) {
      const View a = send(p_.a);
      const View tau = place_like(p_.tau);
      add({.kind = Kind::geqrf, .a = a, .vector = tau});
      fetch(p_.a, a);
      return fetch(p_.tau, tau);
    }
    const View tau = send(p_.tau);
    const View a = place(p_.a.rows, p_.a.cols);
    // Only the reflectors are read. The rest of A may hold anything.
    Shipment& reflectors = recipe_.inputs.add({p_.a, a});
    for (View* view : {&reflectors.host, &reflectors.device}) view->cols = p_.k, view->part = Part::lower;
    if (p_.routine.family == Family::orgqr) {
      add({.kind = Kind::orgqr, .a = a, .vector = tau});
      return fetch(p_.a, a);
    }
    const View c = send(p_.b);
    add({.kind = Kind::ormqr, .a = a, .b = c, .vector = tau, .op = p_.trans, .side = p_.side});
    fetch(p_.b, c);
  }

  const lapack::Problem& p_;
  Math math_;
  std::uintptr_t memory_;
  Recipe recipe_;
};

}  // namespace

double Recipe::link_bytes() const {
  double sum = 0;
  for (const Shipment& each : inputs) sum += each.host.bytes();
  for (const Shipment& each : results) sum += each.host.bytes();
  return sum;
}

Recipe make_recipe(const lapack::Problem& problem, SvdMethod method, std::byte* memory, Math math) {
  return RecipeMaker(problem, memory, math).make(method);
}

std::int64_t estimated_device_bytes(const lapack::Problem& problem) {
  return make_recipe(problem).bytes +
         (problem.w.empty() ? 0 : 2 * problem.m * problem.n * problem.a.element_bytes);
}

bool fits_any_device(const lapack::Problem& p) {
  return std::max({p.m, p.n, p.nrhs}) < (1L << 31) - 128 &&
         p.a.bytes() + p.b.bytes() + p.u.bytes() + p.vt.bytes() < 0x1p50;
}

}  // namespace blasoff
