// One process's report.
#pragma once

#include <mutex>
#include <span>

#include "report/line_file.h"
#include "report/rows.h"
#include "report/setup.h"

namespace blasoff {

class Report {
 public:
  /// From when its times count.
  enum class Start : std::uint8_t { start_of_process, now };

  /// `destination` is "stderr" or a path pattern.
  Report(const std::string& destination, const CurrentSetup& setup, const HostModel& host, Start origin);

  void add(const Record& record);
  void add_tiles(const Record& record, std::span<const Interval> intervals);
  void write_summary();
  /// Writes the summary, and takes no more rows.
  void end();

 private:
  void introduce(const Record& first);
  void write(const std::string& row);
  void count_unlisted(const Record& record, const Totals& totals);
  void summarise();

  const CurrentSetup& setup_;
  const HostModel& host_;
  bool readable_;
  std::string path_;
  std::timed_mutex mutex_;
  std::optional<LineFile> file_;  ///< Until it has ended.
  Summary summary_;
  std::int64_t small_rows_ = 0;
  bool warned_ = false;
  bool introduced_ = false;
  bool has_described_gpu_ = false;
  Clock::time_point origin_;
};

}  // namespace blasoff
