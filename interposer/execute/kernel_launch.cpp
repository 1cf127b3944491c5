#include "execute/kernel_launch.h"

#include "plan/gemm_cuts.h"
#include "plan/kernel_cost.h"

namespace blasoff {

double for_each_kernel_of_step(const DeviceRun& run, const Call& step, Math math,
                               std::span<std::byte> workspace,
                               const std::function<void(const BlasKernel&)>& visit) {
  const Rates& rates = run.options.rates;
  double seconds = 0;
  const auto visit_cut = [&](const Call& kernel) {
    visit({kernel, is_emulated(kernel, rates) ? cuda::Arithmetic{math, workspace} : cuda::Arithmetic{}});
    seconds += kernel_seconds(kernel, rates);
  };
  if (workspace.empty()) {
    visit({step, {math}});
    seconds = step.flops() / rates.gpu;
  } else {
    for_each_kernel(step, std::cref(visit_cut));
  }
  run.outcome.kernel_seconds += seconds;
  // Emulation goes native for data with a very wide spread of exponents, and the watchdog must allow for
  // that.
  return std::max(seconds, step.flops() / rates.gpu);
}

void launch(cuda::StreamSet& streams, cuda::StreamId stream, const BlasKernel& kernel, ExitGate& gate) {
  streams.compute(stream, kernel.call, kernel.arithmetic);
  gate.arm_after(3 * kernel.call.kind() + static_cast<std::size_t>(kernel.arithmetic.math));
}

double launch_step(const DeviceRun& run, cuda::StreamId stream, const Call& step, Math math,
                   std::span<std::byte> workspace) {
  const auto visit = [&](const BlasKernel& kernel) {
    launch(run.lease.streams(), stream, kernel, run.options.gate);
  };
  return for_each_kernel_of_step(run, step, math, workspace, std::cref(visit));
}

}  // namespace blasoff
