// One recorded call through the real policy, step for step as the library takes it.
#pragma once

#include <map>

#include "plan/policy.h"
#include "scenario.h"

namespace blasoff::tools {

struct Replayed {
  double baseline_seconds = 0;  ///< As recorded, but that a simulated call counts as the CPU's.
  double cpu_seconds = 0;
  double gpu_seconds = 0;
  double start_seconds = 0;
  std::int64_t offloaded = 0;
  std::int64_t emulated = 0;  ///< Of those.
  std::int64_t waiting = 0;   ///< For the start of CUDA to be earned.

  void add(const Replayed& other);
  double seconds(double gpu_factor = 1) const {
    return cpu_seconds + gpu_factor * (gpu_seconds + start_seconds);
  }
};

class Replay {
 public:
  explicit Replay(Scenario scenario) : scenario_(std::move(scenario)) {}

  const Scenario& scenario() const { return scenario_; }
  Replayed replay(const ReportedCall& call, StartLedger& ledger);

 private:
  struct Machine {
    Rates before_start;  ///< Until then, the library knows nothing of its GPU.
    Rates after_start;
    DeviceBudget budget;
    bool has_device = true;
  };

  const Machine& machine_for(const ReportedCall& call);
  double cpu_seconds_of(const ReportedCall& call);
  bool stays_in_any_case(const ReportedCall& call) const;
  Decision decide(const ReportedCall& call, double cpu_seconds, bool has_started);

  Scenario scenario_;
  std::map<std::pair<int, std::size_t>, Machine> machines_;  ///< By the host's processors, and the routine.
  std::array<double, Routine::index_count> cpu_rates_{};     ///< The last that the policy had.
};

}  // namespace blasoff::tools
