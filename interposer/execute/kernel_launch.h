// Queuing one step of a level-3 call, in the arithmetic that the call was given.
#pragma once

#include "execute/device_work.h"

namespace blasoff {

/// A call that emulates FP64 passes its stream's `workspace`, and its step is then cut into plain gemms. The
/// views of `step` are in device memory. Gives the seconds that the kernels may take.
double launch_step(const DeviceRun& run, cuda::StreamId stream, const Call& step, Math math,
                   std::span<std::byte> workspace);

struct BlasKernel {
  Call call;
  cuda::Arithmetic arithmetic;
};

/// Calls `visit` with the kernels that `launch_step` would launch, and gives the seconds that they may take.
double for_each_kernel_of_step(const DeviceRun& run, const Call& step, Math math,
                               std::span<std::byte> workspace,
                               const std::function<void(const BlasKernel&)>& visit);
void launch(cuda::StreamSet& streams, cuda::StreamId stream, const BlasKernel& kernel, ExitGate& gate);

}  // namespace blasoff
