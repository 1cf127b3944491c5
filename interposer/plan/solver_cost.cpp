#include "plan/solver_cost.h"

#include "plan/kernel_cost.h"

namespace blasoff {
namespace {

using lapack::SolverStep;

/// A column's latency, in microseconds. It depends on how quick the card is in the step's precision.
struct Microseconds {
  double single = 0;
  double strong_double = 0;
  double weak_double = 0;
};

/// A step's time has three terms: its columns, its flops at gemm's rate, and the elements that it streams
/// through the device's memory. Counts are for real numbers.
struct StepCost {
  Microseconds latency{};
  double flops = 0;  ///< Weighted, for those that run below gemm's rate.
  double streamed = 0;
  double emulated_flops = 0;  ///< The part of `flops` that cuSOLVER's FP64 mode takes, at a large order.
};

StepCost operator+(const StepCost& x, const StepCost& y) {
  return {{x.latency.single + y.latency.single, x.latency.strong_double + y.latency.strong_double,
           x.latency.weak_double + y.latency.weak_double},
          x.flops + y.flops,
          x.streamed + y.streamed,
          x.emulated_flops + y.emulated_flops};
}

/// A step's extents, as real numbers.
struct Extents {
  explicit Extents(const SolverStep& step)
      : most(static_cast<double>(std::max(step.a.rows, step.a.cols))),
        least(static_cast<double>(std::min(step.a.rows, step.a.cols))),
        other_elements(static_cast<double>(step.b.rows) * static_cast<double>(step.b.cols)) {}

  double cube() const { return least * least * least; }
  double elements() const { return most * least; }
  double lu_flops() const { return most * least * least - cube() / 3; }

  double most;
  double least;
  double other_elements;  ///< Those of the step's B.
};

StepCost substitution_cost(const Extents& size, double triangles) {
  const double latency = 0.18 * triangles;
  const double flops = 1.1 * triangles * size.least * size.other_elements;
  return {{latency, latency, latency}, flops, triangles * size.elements() / 2, flops};
}

StepCost cholesky_cost(const Extents& size) { return {{0.33, 0.56, 1.55}, 1.1 * size.cube() / 3}; }

StepCost reflections_cost(Microseconds latency, double flops, double streamed = 0) {
  return {latency, 1.3 * flops, streamed, 0.6 * flops};
}

StepCost qr_cost(const Extents& size) {
  return reflections_cost({3, 4.6, 8.4}, 2 * size.lu_flops(), 16 * size.elements());
}

/// Half of the reduction to tridiagonal form is matrix-vector products, which wait for memory.
StepCost eigenproblem_cost(const Extents& size, bool wants_vectors) {
  const double vectors = wants_vectors ? 3.2 * size.cube() : 0;
  return {{5.9, 10, 19.2}, 1.53 * size.cube() + vectors, 0.28 * size.cube(), 0.45 * vectors};
}

/// Both of cuSOLVER's SVDs first reduce a tall matrix by QR, and multiply by Q at the end.
StepCost tall_svd_cost(const Extents& size, const SolverStep& step) {
  if (size.most == size.least) return {};
  return qr_cost(size) + reflections_cost({}, step.wants_vectors ? 4 * size.least * size.other_elements : 0);
}

StepCost cost_of(const SolverStep& step) {
  const Extents size(step);
  const double cube = size.cube();
  switch (step.kind) {
    case SolverStep::Kind::getrf: {
      const double flops = 1.15 * size.lu_flops();
      return {{0.96, 3.1, 3.1}, flops, 8 * size.elements(), flops};
    }
    case SolverStep::Kind::getrs:
    case SolverStep::Kind::potrs: return substitution_cost(size, 2);
    case SolverStep::Kind::trsm: return substitution_cost(size, 1);
    case SolverStep::Kind::potrf: return cholesky_cost(size);
    // PyTorch found it no quicker than solving for the identity.
    case SolverStep::Kind::potri: return {{1, 1.5, 3}, 2 * cube};
    case SolverStep::Kind::geqrf: return qr_cost(size);
    case SolverStep::Kind::orgqr: return reflections_cost({1, 1, 2}, 2 * size.lu_flops());
    case SolverStep::Kind::ormqr:
      return reflections_cost({1, 1, 2}, (4 - 2 * size.least / size.most) * size.least * size.other_elements,
                              2 * size.elements());
    case SolverStep::Kind::syevd: return eigenproblem_cost(size, step.wants_vectors);
    case SolverStep::Kind::sygvd:
      return eigenproblem_cost(size, step.wants_vectors) + cholesky_cost(size) +
             StepCost{{}, (step.wants_vectors ? 3 : 2) * cube};
    case SolverStep::Kind::gesvdp:
      return tall_svd_cost(size, step) + eigenproblem_cost(size, true) +
             StepCost{{20, 29, 39}, 58 * cube, 0, 25 * cube};
    case SolverStep::Kind::gesvd: {
      // The rotations of QR iteration pass over the vectors many times.
      const StepCost iteration = step.wants_vectors ? StepCost{{100, 140, 140}, 6.2 * cube, 9.2 * cube}
                                                    : StepCost{{40, 50, 60}, 3 * cube, 1.1 * cube};
      return tall_svd_cost(size, step) + iteration;
    }
    case SolverStep::Kind::adjoint:
    case SolverStep::Kind::mirror: break;
  }
  return {{}, 0, 2 * size.elements()};
}

double seconds_per_column(const SolverStep& step, const Rates& rates) {
  const Microseconds latency = cost_of(step).latency;
  if (!is_double(step.precision)) return 1e-6 * latency.single;
  return 1e-6 * (rates.is_weak ? latency.weak_double : latency.strong_double);
}

/// What emulation leaves of the time of a blocked routine's updates, whose inner size is a panel's width.
double emulated_share_of_time(const SolverStep& step, const Rates& rates) {
  constexpr std::int64_t panel_width = 512;
  // Panels, and the updates near the end, stay native. They come to about this many columns' worth.
  constexpr double native_columns = 1300;
  const std::int64_t order = std::min(step.a.rows, step.a.cols);
  const std::int64_t width = step.b.empty() ? order : step.b.cols;
  const Call update = call_of_shape({step.precision}, step.a.rows, width, panel_width);
  const double of_update =
      std::min(1.0, emulated_gemm_seconds(update, rates.emulation) / native_seconds(update, rates));
  const double native_share = std::min(1.0, native_columns / static_cast<double>(order));
  return native_share + (1 - native_share) * of_update;
}

double seconds_beside_latency(const SolverStep& step, Math math, const Rates& rates) {
  const StepCost cost = cost_of(step);
  double flops = cost.flops;
  if (math == Math::emulated && step.is_solvers())
    flops -= cost.emulated_flops * (1 - emulated_share_of_time(step, rates));
  if (is_complex(step.precision)) flops *= 4;
  // Where arithmetic is plentiful, it takes a large matrix to keep every multiprocessor busy.
  const double filling_order = (is_complex(step.precision) ? 30.0 : 60.0) * rates.multiprocessors;
  const double idle_share = rates.is_weak ? 0 : filling_order / Extents(step).most;
  const double bytes = cost.streamed * static_cast<double>(element_bytes(step.precision));
  return flops / rates.gpu * (1 + std::min(idle_share, 8.0)) + bytes / rates.gpu_memory;
}

}  // namespace

ColumnLatency column_latency_of(const Recipe& recipe, const Rates& rates) {
  ColumnLatency latency;
  for (const SolverStep& step : recipe.steps) {
    const double columns = Extents(step).least;
    latency.columns = std::max(latency.columns, columns);
    latency.seconds += columns * seconds_per_column(step, rates);
  }
  return latency;
}

double recipe_seconds(const Recipe& recipe, Math math, const Settings& settings, const Rates& rates) {
  const ColumnLatency latency = column_latency_of(recipe, rates);
  double seconds = settings.gpu_latency ? *settings.gpu_latency * latency.columns : latency.seconds;
  for (const SolverStep& step : recipe.steps) seconds += seconds_beside_latency(step, math, rates);
  return seconds;
}

}  // namespace blasoff
