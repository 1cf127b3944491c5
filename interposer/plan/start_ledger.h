// When CUDA starts, and which calls stay on the CPU meanwhile. docs/model.md explains the rule.
#pragma once

#include <atomic>

#include "plan/policy.h"

namespace blasoff {

/// CUDA begins to start beside the program once calls have passed up this much saving. A program with less to
/// gain never starts it. cuSOLVER follows once LAPACK calls alone have passed up as much.
inline constexpr double saving_that_begins_start = cuda_start_seconds / 8;

/// Calls stay on the CPU while the start is under way, except one that saves more than it would wait. The
/// ledger's clock is the predicted time of the calls that stayed, so no route depends on a timer.
class StartLedger {
 public:
  enum class State : std::uint8_t { cold, started };
  constexpr explicit StartLedger(State state = State::cold)
      : cuda_ready_at_(state == State::cold ? not_begun : 0),
        solver_ready_at_(state == State::cold ? not_begun : 0) {}

  /// Whether a call that would be offloaded must stay on the CPU for now. It is counted.
  bool holds_back(const Decision& decision) { return calls_held_back(decision, 1) == 1; }
  /// The same for a run of like calls: how many of them stay.
  std::int64_t calls_held_back(const Decision& decision, std::int64_t count);

  bool has_begun_cuda() const { return cuda_ready_at_ != not_begun; }
  bool has_begun_solver() const { return solver_ready_at_ != not_begun; }
  /// Whether a call has gone ahead, so that the devices are known.
  bool is_paid() const { return is_paid_; }
  /// For a call that goes ahead. Gives the seconds that it is predicted to wait for the start.
  double pay(const Decision& decision);

 private:
  static constexpr double not_begun = -1;

  double ready_at(bool needs_solver) const;
  void begin_cuda();
  void begin_solver();

  std::atomic<double> clock_ = 0;  ///< It stands still until CUDA's start has begun.
  std::atomic<double> cuda_ready_at_;
  std::atomic<double> solver_ready_at_;
  std::atomic<double> forgone_ = 0;
  std::atomic<double> forgone_by_lapack_ = 0;
  std::atomic<bool> is_paid_ = false;
};

}  // namespace blasoff
