// Doing a call with other kernels, where cuBLAS is known to get its own kernel wrong.
#pragma once

#include <functional>

#include "blas/call.h"
#include "hardware/version.h"

namespace blasoff {

/// Calls `visit` with kernels that, in this order, have the effect of `call`. Usually the only kernel is the
/// call itself.
void for_each_sound_kernel(const Call& call, Version cublas, int capability,
                           const std::function<void(const Call&)>& visit);

}  // namespace blasoff
