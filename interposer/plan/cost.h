// The cost model: how long a level-3 call would take on each side. docs/model.md explains it.
#pragma once

#include "blas/call.h"
#include "plan/emulated_tiling.h"
#include "plan/rates.h"

namespace blasoff {

/// Seconds of work for each of the three engines of each device.
struct Load {
  double upload;
  double compute;
  double download;
};

/// In native arithmetic.
Load load_of(const Call& call, const Rates& rates);

/// An offload, in the arithmetic that it would get. The times hold no margin toward either side.
struct Prediction {
  Math math = Math::native;
  double seconds = 0;                        ///< From the host's memory, with CUDA started.
  std::optional<EmulatedTiling> emulated{};  ///< For a level-3 call that emulates FP64.
};

Prediction predict(const Call& call, const Settings& settings, const Rates& rates);
bool is_worth_emulating(double emulated_seconds, double native_seconds, const Rates& rates);

/// The time in that arithmetic with all the data on one device, and room for any workspace.
double resident_seconds(const Call& call, Math math, const Rates& rates);

double predicted_cpu_seconds(const Call& call, const Rates& rates);

/// What `verify` adds to an offload.
double predicted_verify_seconds(const Call& call);
inline constexpr double verify_seconds_per_number = 4e-9;

/// The fraction of an offloaded call for the CPU: the configured one, or that at which both sides end
/// together.
double cpu_share_of(const Call& call, const Settings& settings, const Rates& rates);

/// What the smallest offload costs.
inline constexpr double offload_latency_seconds = 100e-6;
/// Loading cuBLAS, creating the context, and the first call.
inline constexpr double cuda_start_seconds = 1.0;
/// Loading cuSOLVER and what it needs, and its first call.
inline constexpr double solver_start_seconds = 0.5;

}  // namespace blasoff
