#include "plan/solver_cost.h"

#include "lapack/effort.h"
#include "plan/kernel_cost.h"

namespace blasoff {
namespace {

using lapack::SolverKernel;

double seconds_per_column(const SolverKernel& kernel, const Rates& rates) {
  const lapack::ColumnMicroseconds& latency = kernel.cost.latency;
  if (!is_double(kernel.precision)) return 1e-6 * latency.single;
  return 1e-6 * (rates.is_weak ? latency.weak_double : latency.strong_double);
}

/// What emulation leaves of the time of a blocked routine's updates, whose inner size is a panel's width.
double emulated_share_of_time(const SolverKernel& kernel, const Rates& rates) {
  constexpr std::int64_t panel_width = 512;
  // Panels, and the updates near the end, stay native. They come to about this many columns' worth.
  constexpr double native_columns = 1300;
  const std::int64_t order = std::min(kernel.a.rows, kernel.a.cols);
  const std::int64_t width = kernel.b.empty() ? order : kernel.b.cols;
  const Call update = call_of_shape({kernel.precision}, kernel.a.rows, width, panel_width);
  const double of_update =
      std::min(1.0, emulated_gemm_seconds(update, rates.emulation) / native_seconds(update, rates));
  const double native_share = std::min(1.0, native_columns / static_cast<double>(order));
  return native_share + (1 - native_share) * of_update;
}

double seconds_beside_latency(const SolverKernel& kernel, Math math, const Rates& rates) {
  double flops = kernel.cost.flops;
  if (math == Math::emulated)
    flops -= kernel.cost.emulated_flops * (1 - emulated_share_of_time(kernel, rates));
  if (is_complex(kernel.precision)) flops *= 4;
  // Where arithmetic is plentiful, it takes a large matrix to keep every multiprocessor busy.
  const double filling_order = (is_complex(kernel.precision) ? 30.0 : 60.0) * rates.multiprocessors;
  const double idle_share = rates.is_weak ? 0 : filling_order / lapack::Size(kernel.a).most();
  const double bytes = kernel.cost.streamed * static_cast<double>(element_bytes(kernel.precision));
  return flops / rates.gpu * (1 + std::min(idle_share, 8.0)) + bytes / rates.gpu_memory;
}

}  // namespace

ColumnLatency column_latency_of(std::span<const lapack::Step> steps, const Rates& rates) {
  ColumnLatency latency;
  for (const lapack::Step& step : steps) {
    const auto* kernel = std::get_if<SolverKernel>(&step);
    if (kernel == nullptr) continue;
    const double columns = lapack::Size(kernel->a).least();
    latency.columns = std::max(latency.columns, columns);
    latency.seconds += columns * seconds_per_column(*kernel, rates);
  }
  return latency;
}

double device_seconds(std::span<const lapack::Step> steps, Math math, const Settings& settings,
                      const Rates& rates) {
  const ColumnLatency latency = column_latency_of(steps, rates);
  double seconds = settings.gpu_latency ? *settings.gpu_latency * latency.columns : latency.seconds;
  for (const lapack::Step& step : steps) {
    if (const auto* kernel = std::get_if<SolverKernel>(&step))
      seconds += seconds_beside_latency(*kernel, math, rates);
    if (const auto* call = std::get_if<Call>(&step)) seconds += native_seconds(*call, rates);
    if (const auto* copy = std::get_if<lapack::MatrixCopy>(&step))
      seconds += 2 * copy->to.bytes() / rates.gpu_memory;
  }
  return seconds;
}

}  // namespace blasoff
