// How long the kernels of a LAPACK call take on the device. docs/model.md compares this with published times.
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

/// The model's own figures. Where the `gpu_latency` setting is given, it replaces `seconds / columns`.
ColumnLatency column_latency_of(std::span<const lapack::Step> steps, const Rates& rates);

/// The time of those steps that run on the device.
double device_seconds(std::span<const lapack::Step> steps, Math math, const Settings& settings,
                      const Rates& rates);

}  // namespace blasoff
