// What a whole run would come to with other settings, with each GPU, and with a better CPU library.
#pragma once

#include <deque>
#include <valarray>

#include "../text.h"
#include "faster_cpu.h"
#include "outlook.h"
#include "report/coverage.h"
#include "run_span.h"

namespace blasoff::tools {

class WhatIf : public ReportListener {
 public:
  explicit WhatIf(Scenario scenario);

  void add(const ReportedCall& call) override;
  void add_level_2(const ReportedProcess& process, std::string_view routine, const Totals& totals) override;
  void add_run(double start_time, double seconds) override { runs_.push_back({start_time, seconds}); }
  void end(const ReportedProcess& process) override;
  /// Must follow the last row, and come before the rest.
  void finish();

  /// The scenario's prediction, as `--what-if` shows it.
  Json result() const;
  /// Fills in the times of the run, and the predictions.
  void describe(RunFacts& facts) const;
  double recorded_run_seconds() const { return recorded_run_seconds_; }
  /// Whether the run lasted noticeably longer than its processes that made calls.
  bool outlasts_processes() const { return outlasts_processes_; }

 private:
  /// The places in a list of times. All but the first two say how much longer the run is than as recorded.
  enum Time : std::uint8_t {
    covered,
    offloadable,
    baseline,
    cpu_alone,
    with_faster_cpu,
    predicted,
    cautious,
    hopeful,
    long_run,
    first_card,  ///< Each card has as many places as it has outlooks.
  };
  using Times = std::valarray<double>;

  struct CardOutlooks {
    explicit CardOutlooks(Replay& replay);
    Outlook this_run;
    Outlook long_run;
    Outlook beside_faster_cpu;  ///< A long run too.
  };
  static constexpr std::size_t outlooks_of_card = 3;

  struct Process {
    Process(Replay& replay, Outlook::Observer observer);
    /// Threads that are in calls at once share the time. This is the part of the rows' sum that they took.
    double overlap() const;

    Outlook this_run;
    Outlook long_run;
    std::deque<CardOutlooks> cards;  ///< Empty until a call is large enough for a card.

    double recorded_seconds = 0;  ///< This and the next five are sums over the rows.
    double baseline_seconds = 0;
    double offloadable_seconds = 0;
    double cpu_seconds = 0;
    double faster_cpu_seconds = 0;
    double level_2_seconds = 0;
    double small_seconds = 0;  ///< This and the next are of the calls that the cards' outlooks leave out.
    double small_faster_seconds = 0;

    Coverage coverage;
    double unlisted_seconds = 0;
    std::optional<std::int64_t> thread;
    bool has_threads = false;
    /// By thread, the calls inside a LAPACK call whose own row is still to come.
    std::map<std::int64_t, std::vector<ReportedCall>> inner;
  };

  struct RoutineTotals {
    std::int64_t calls = 0;
    double recorded_seconds = 0;
    Replayed replayed;
  };

  Process& process_of(const ReportedProcess& reported);
  void replay(const ReportedCall& call, std::span<const ReportedCall> inner, Process& process);
  ReportedCall count(const ReportedCall& call, Process& process);
  Times times_of(const Process& process) const;
  void add_up_processes();
  double run_seconds(std::size_t time) const;
  double speedup(std::size_t from, std::size_t to) const;
  std::vector<std::string> assumptions(const Replayed& all) const;

  Replay replay_;
  std::deque<Replay> card_replays_;
  FasterCpu faster_cpu_;
  std::map<std::int64_t, Process> processes_;
  std::array<RoutineTotals, Routine::index_count> routines_{};

  std::vector<Lifetime> runs_;
  std::vector<Lifetime> ended_;  ///< The processes that are not yet in the sums, with their times.
  std::vector<Times> ended_times_;
  double recorded_run_seconds_ = 0;
  Times times_;

  bool outlasts_processes_ = false;
  bool is_simulated_ = false;
  bool has_threads_ = false;
  bool has_unlisted_ = false;
  bool has_peers_ = false;
};

}  // namespace blasoff::tools
