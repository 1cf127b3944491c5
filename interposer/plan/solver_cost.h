// How long the steps of a LAPACK call take on the device. docs/model.md holds it against published times.
#pragma once

#include "plan/rates.h"
#include "plan/recipe.h"

namespace blasoff {

/// The part of a step's time that goes to taking its columns one after another, whatever their length.
struct ColumnLatency {
  double columns = 0;
  double seconds = 0;
};

/// Of all the steps. `gpu_latency` takes the place of `seconds / columns`.
ColumnLatency column_latency_of(const Recipe& recipe, const Rates& rates);

double recipe_seconds(const Recipe& recipe, Math math, const Settings& settings, const Rates& rates);

}  // namespace blasoff
