// Counts of calls in memory that `blasoff run` shares with the processes under it, for its summary.
// They survive a crash, and need no report, which would slow small calls.
#pragma once

#include <atomic>

#include "report/record.h"

namespace blasoff {

struct Tally {
  static constexpr const char* variable = "BLASOFF_RUN_TALLY";
  /// On another node, the variable's path may lead to some other file.
  static constexpr std::uint64_t expected_mark = 0x34'66'66'6f'73'61'6c'62;

  struct Counts {
    std::atomic<std::int64_t> calls;
    std::atomic<double> seconds;
    std::atomic<double> flops;
  };

  /// A CPU BLAS or LAPACK that the program has used.
  struct Library {
    std::atomic<std::size_t> mark;  ///< A hash of the path, by which one process claims the place.
    std::array<char, 512> path;
    std::array<char, 200> make;
    BlasModel model;
  };

  std::uint64_t mark = expected_mark;
  std::atomic<bool> has_seen_calls;
  std::atomic<bool> has_simulated_device;
  std::atomic<bool> has_small_calls;  ///< They are counted only where there is a report.
  std::array<std::array<Counts, reason_count>, route_names.size()> counts{};

  std::array<Library, 8> libraries{};
  std::array<char, 64> report_path{};  ///< Where the large calls' rows go, from which the verdict is made.

  void add(const Record& record);
  void add_library(const std::string& path, const std::string& make, const BlasModel& model);
};

/// The tally that the variable names, or null.
Tally* open_tally();

}  // namespace blasoff
