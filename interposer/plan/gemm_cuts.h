// Cutting one step on the device into plain gemms, which are all that cuBLAS emulates well.
#pragma once

#include <functional>

#include "blas/call.h"

namespace blasoff {

/// A smaller triangle is left to cuBLAS's own routine, since gemms of its halves would gain nothing.
inline constexpr std::int64_t largest_uncut_triangle = 128;

/// Visits kernels that do `step` if they run in this order. A triangle of A is halved until it is small, so
/// trsm is plain block substitution, and keeps its backward error.
///
/// A triangular result is computed as a whole square, unless it lies in the program's own device memory.
/// That doubles the flops of such a step, but is quicker than converting its inputs for several small gemms.
void for_each_kernel(const Call& step, const std::function<void(const Call&)>& visit,
                     std::int64_t largest_uncut = largest_uncut_triangle);

}  // namespace blasoff
