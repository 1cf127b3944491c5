// What a whole run would come to with other settings and another GPU.
#pragma once

#include <map>

#include "../text.h"
#include "../verdict.h"
#include "replay.h"
#include "report/coverage.h"

namespace blasoff::tools {

class WhatIf : public ReportListener {
 public:
  explicit WhatIf(Scenario scenario) : replay_(std::move(scenario)) {}

  void add(const ReportedCall& call) override;
  void end(const ReportedProcess& process) override;

  Json result() const;
  /// Fills in the times of the run, and the prediction.
  void describe(RunFacts& facts) const;

 private:
  struct Totals {
    std::int64_t calls = 0;
    double recorded_seconds = 0;
    Replayed replayed;
  };

  struct Process {
    StartLedger ledger;
    Totals totals;
    Coverage coverage;
    double unlisted_seconds = 0;
    std::optional<std::int64_t> thread;
    bool has_threads = false;
    /// By thread, the calls inside a LAPACK call whose own row is still to come.
    std::map<std::int64_t, std::vector<ReportedCall>> inner;
  };

  void count(const ReportedCall& call, const Replayed& replayed, Process& process);
  void replay_inner(std::vector<ReportedCall>& calls, Process& process);
  double speedup(std::size_t outlook) const {
    return predicted_run_[outlook] > 0 ? baseline_run_ / predicted_run_[outlook] : 1;
  }

  Replay replay_;
  std::map<std::int64_t, Process> processes_;
  std::array<Totals, Routine::index_count> routines_{};
  double baseline_run_ = 0;
  double covered_seconds_ = 0;
  std::array<double, 3> predicted_run_{};  ///< By the model, with caution, and with hope.
  bool is_simulated_ = false;
  bool has_threads_ = false;
  bool has_unlisted_ = false;
};

}  // namespace blasoff::tools
