#include "execute/kernel_launch.h"

#include "plan/gemm_cuts.h"
#include "plan/kernel_cost.h"

namespace blasoff {

double launch_step(const DeviceRun& run, cuda::Lane lane, const Call& step, Math math,
                   std::span<std::byte> workspace) {
  const Rates& rates = run.options.rates;
  const auto launch = [&](const Call& kernel, const cuda::Arithmetic& arithmetic) {
    run.lease.lanes().compute(lane, kernel, arithmetic);
    run.options.gate.arm_after(3 * kernel.kind() + static_cast<std::size_t>(arithmetic.math));
  };
  double seconds = 0;
  const auto launch_cut = [&](const Call& kernel) {
    launch(kernel, is_emulated(kernel, rates) ? cuda::Arithmetic{math, workspace} : cuda::Arithmetic{});
    seconds += kernel_seconds(kernel, rates);
  };
  if (workspace.empty()) {
    launch(step, {math});
    seconds = step.flops() / rates.gpu;
  } else {
    for_each_kernel(step, std::cref(launch_cut));
  }
  run.outcome.kernel_seconds += seconds;
  // Emulation goes native for data with a very wide spread of exponents, and the watchdog must allow for
  // that.
  return std::max(seconds, step.flops() / rates.gpu);
}

}  // namespace blasoff
