// How the processes of a report add up to one run on the wall clock.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace blasoff::tools {

struct Lifetime {
  double start_time = 0;
  double seconds = 0;
  /// The rest is for a process.
  double seconds_in_calls = 0;
  std::int64_t pid = 0;
  std::int64_t parent = 0;
};

/// The time during which any of them was alive.
double union_seconds(std::vector<Lifetime> lifetimes);

/// For each process, how much of a second that it saves is saved by the run. That is 1 for a process that
/// runs alone, and 1/n for each of n like workers.
std::vector<double> weights_in_run(std::span<const Lifetime> processes);

}  // namespace blasoff::tools
