// Queuing one step of a level-3 call, in the arithmetic that the call was given.
#pragma once

#include "execute/device_work.h"

namespace blasoff {

/// A call that emulates FP64 passes its stream's `workspace`, and its step is then cut into plain gemms. The
/// views of `step` are in device memory. Gives the seconds that the kernels may take.
double launch_step(const DeviceRun& run, cuda::Lane lane, const Call& step, Math math,
                   std::span<std::byte> workspace);

}  // namespace blasoff
