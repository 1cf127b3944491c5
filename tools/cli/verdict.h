// A run in a few plain sentences: what a GPU could gain, what it did, and what to change.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/reason.h"

namespace blasoff::tools {

/// The cost model is trusted within these factors of its times for the GPU, which are a guess.
inline constexpr double hopeful_factor = 0.8;
inline constexpr double cautious_factor = 2;

struct RunFacts {
  struct Calls {
    double count = 0;
    double seconds = 0;
    double predicted_cpu_seconds = 0;
    double predicted_gpu_seconds = 0;
    double least_size = std::numeric_limits<double>::infinity();

    void add(const Calls& other);
  };

  /// Both count a simulated call at its estimated time on the CPU.
  double run_seconds = 0;
  double covered_seconds = 0;  ///< During which any call was under way.
  bool has_small_calls = true;
  bool is_simulated = false;
  std::array<Calls, reason_count> on_cpu{};
  Calls offloaded{};
  double copying_seconds = 0;

  /// How many times as fast the whole run would be.
  struct Prediction {
    std::string gpu;
    double low = 1;
    double high = 1;
  };
  std::optional<Prediction> prediction{};
  std::string advice{};  ///< The setting that is predicted to save most, if one is known.
};

std::vector<std::string> verdict_on(const RunFacts& facts);

/// "2.1 to 3.4 times as fast", or less where that says it all.
std::string range_of_gain(double low, double high);

std::vector<std::string> why_no_call_was_seen();

}  // namespace blasoff::tools
