// One recorded call through the real policy, step for step as the library takes it.
#pragma once

#include <map>

#include "plan/start_ledger.h"
#include "scenario.h"

namespace blasoff::tools {

struct Replayed {
  double baseline_seconds = 0;  ///< As recorded, but that a simulated call counts as the CPU's.
  double cpu_seconds = 0;
  double gpu_seconds = 0;
  double start_seconds = 0;  ///< Spent waiting for CUDA to start.
  std::int64_t offloaded = 0;
  std::int64_t emulated = 0;  ///< Of those.
  std::int64_t waiting = 0;   ///< They stay on the CPU until CUDA has started.

  void add(const Replayed& other);
  double seconds() const { return cpu_seconds + gpu_seconds + start_seconds; }
};

/// One process's start of CUDA. The ledger says which calls go ahead. How long those wait follows from the
/// recorded times, since the start also runs beside the program's other work.
class ReplayedStart {
 public:
  explicit ReplayedStart(StartLedger::State state)
      : ledger_(state), is_cold_(state == StartLedger::State::cold) {}

  bool is_paid() const { return !is_cold_ || ledger_.is_paid(); }
  /// To be called for each row that would be offloaded, before the other two.
  void reach(const ReportedCall& call);
  std::int64_t calls_held_back(const Decision& decision, std::int64_t count);
  /// Gives the seconds of waiting.
  double pay(const Decision& decision);

 private:
  void follow_ledger();

  StartLedger ledger_;
  bool is_cold_;
  double now_ = 0;
  double end_of_last_ = 0;
  double seconds_each_ = 0;
  std::optional<double> cuda_ready_at_;
  std::optional<double> solver_ready_at_;
};

/// The column-major call, tightly stored.
Call call_of(const ReportedCall& row);
lapack::Problem problem_of(const ReportedCall& row);
/// With the automatic threshold, such a call stays on the CPU whatever the card.
bool is_too_small_for_model(const ReportedCall& call);
/// Whether its extents can be priced. A report may hold any numbers.
bool has_sound_extents(const ReportedCall& row);

class Replay {
 public:
  explicit Replay(Scenario scenario) : scenario_(std::move(scenario)) {}

  const Scenario& scenario() const { return scenario_; }
  Replayed replay(const ReportedCall& call, ReplayedStart& start);
  /// As it would be with no GPU.
  Replayed on_cpu(const ReportedCall& call);

 private:
  struct Machine {
    Rates before_start;  ///< Until then, the library knows nothing of its GPU.
    Rates after_start;
    bool has_device = true;
  };

  const Machine& machine_for(const ReportedCall& call);
  double cpu_seconds_of(const ReportedCall& call);
  bool stays_in_any_case(const ReportedCall& call) const;
  Decision decide(const ReportedCall& call, double cpu_seconds, bool has_started);
  Decision decide_exactly(const ReportedCall& call, double cpu_seconds, bool has_started);

  Scenario scenario_;
  std::map<std::pair<int, std::size_t>, Machine> machines_;  ///< By the host's processors, and the routine.
  std::array<double, Routine::index_count> cpu_rates_{};     ///< The last that the policy had.
  std::int64_t decision_count_ = 0;
  std::map<std::array<std::uint64_t, 8>, Decision> rough_decisions_;
};

}  // namespace blasoff::tools
