// How long the kernels of a LAPACK call take on the device. docs/model.md holds it against published times.
#pragma once

#include <span>

#include "lapack/recipe.h"
#include "plan/rates.h"

namespace blasoff {

/// The part of the kernels' time that goes to taking their columns one after another, whatever their length.
struct ColumnLatency {
  double columns = 0;
  double seconds = 0;
};

/// `gpu_latency` takes the place of `seconds / columns`.
ColumnLatency column_latency_of(std::span<const lapack::Step> steps, const Rates& rates);

/// Of those steps that are kernels.
double device_seconds(std::span<const lapack::Step> steps, Math math, const Settings& settings,
                      const Rates& rates);

}  // namespace blasoff
