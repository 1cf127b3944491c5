// Where a process's rows go: its report, and those that the program has asked for over some part of its run.
#pragma once

#include <array>
#include <atomic>

#include "report/report.h"
#include "report/setup.h"
#include "report/tally.h"
#include "runtime/level_2_totals.h"

namespace blasoff {

/// Takes no lock. A `Report` is never freed, since a call may be writing to it.
class Reports {
 public:
  static constexpr int most_profiles = 16;

  Reports(const CurrentSetup& setup, const HostModel& host, Tally* tally)
      : setup_(setup), host_(host), tally_(tally), destination_(destination_of(setting_)) {}

  /// Whether the user has asked for rows. The ones that `blasoff run` keeps for itself do not count.
  bool any() const { return has_main_ || profile_count_ > 0; }

  template <class Visitor>
  void for_each(Visitor visit) {
    if (has_main_) visit(main());
    if (tally_ != nullptr) visit(for_verdict());
    for (int i = 0; profile_count_ > 0 && i < most_profiles; ++i) {
      if (Report* profile = profiles_[i]) visit(*profile);
    }
  }

  /// Writes the totals of level-2 calls that no report has had yet.
  void flush_level_2();
  Level2Totals level_2;

  /// Ends the report and begins another, if the key has changed. For one thread at a time.
  void follow_settings();
  /// Gives its number, from 1, or 0 if there are too many.
  int begin_profile(const std::string& path);
  void end_profile(int number);
  void end_all();
  /// The child starts a report of its own, and has no profile.
  void after_fork();

 private:
  static const std::string* destination_of(const std::string& setting);
  Report& main();
  Report& for_verdict();
  Report& made_once(std::atomic<Report*>& report, const std::string& destination, Report::Kind kind);

  const CurrentSetup& setup_;
  const HostModel& host_;
  Tally* tally_;
  std::string setting_ = setup_.load()->config.process.report;
  std::atomic<const std::string*> destination_;
  std::atomic<bool> has_main_ = !setting_.empty();
  std::atomic<Report*> main_ = nullptr;
  std::atomic<Report*> for_verdict_ = nullptr;
  std::array<std::atomic<Report*>, most_profiles> profiles_{};
  std::atomic<int> profile_count_ = 0;
};

}  // namespace blasoff
