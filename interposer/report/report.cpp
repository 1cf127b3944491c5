#include "report/report.h"

#include <unistd.h>

#include <bit>
#include <cstdio>
#include <utility>

#include "system/on_jump.h"

namespace blasoff {
namespace {

constexpr std::int64_t most_small_rows = 10'000;

/// The kernel counts it in ticks, usually of 10 ms.
Clock::duration age_of_process() {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen("/proc/self/stat", "re"), fclose);
  std::array<char, 1024> line{};
  if (!file || fread(line.data(), 1, line.size() - 1, file.get()) == 0) return {};
  // The start time is the twentieth field after the name, which may itself hold anything.
  const std::string_view text = line.data();
  std::size_t at = text.rfind(')');
  for (int field = 0; field < 20 && at != std::string_view::npos; ++field) at = text.find(' ', at + 1);
  timespec now{};
  if (at == std::string_view::npos || clock_gettime(CLOCK_BOOTTIME, &now) != 0) return {};
  const std::chrono::milliseconds start(std::strtoll(&line[at], nullptr, 10) * 1000 / sysconf(_SC_CLK_TCK));
  return std::max(Clock::duration{},
                  std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec) - start);
}

class Turn {
 public:
  explicit Turn(std::timed_mutex& mutex) : lock_(mutex) {}
  void after_jump() { lock_.unlock(); }

 private:
  std::unique_lock<std::timed_mutex> lock_;
  OnJump on_jump_{*this};
};

}  // namespace

Report::Report(const std::string& destination, const CurrentSetup& setup, const HostModel& host, Start origin)
    : setup_(setup),
      host_(host),
      readable_(destination == "stderr"),
      path_(readable_ ? "" : expand_path(destination)),
      file_(path_),
      origin_(Clock::now() - (origin == Start::now ? Clock::duration{} : age_of_process())) {}

void Report::write(const std::string& row) {
  const std::error_code error =
      file_ ? file_->append(readable_ ? "blasoff: " + row : row) : std::error_code();
  if (error && !readable_ && !std::exchange(warned_, true)) {
    setup_.load()->log.warn("cannot write the report " + path_ + ": " + error.message());
  }
}

void Report::count_unlisted(const Record& record, const Totals& totals) {
  constexpr std::size_t most_shapes = 2000;
  ++summary_.unlisted_calls;
  // Extents that agree in their first four bits count as one.
  std::array<std::int64_t, 4> key{
      static_cast<std::int64_t>(2 * record.routine.index() + (record.inside ? 1 : 0))};
  std::ranges::transform(record.extents, key.begin() + 1, [](std::uint64_t extent) {
    return extent - extent % std::max(1UL, std::bit_floor(extent) / 8);
  });
  auto found = summary_.unlisted.find(key);
  if (found == summary_.unlisted.end()) {
    if (summary_.unlisted.size() == most_shapes) return;
    found = summary_.unlisted
                .emplace(key, UnlistedCalls{record.routine,
                                            record.extents,
                                            record.nrhs,
                                            {record.flags.begin(), record.flags.end()},
                                            record.row_major,
                                            record.inside.has_value()})
                .first;
  }
  found->second.totals.add(totals);
  found->second.predicted_cpu_seconds += record.predicted_cpu_seconds;
}

void Report::introduce(const Record& first) {
  if (introduced_) return;
  origin_ = std::min(origin_, first.start);
  const Seconds start_time = std::chrono::system_clock::now().time_since_epoch() - (Clock::now() - origin_);
  if (!readable_) write(json_process_row(first, start_time.count(), host_));
  introduced_ = true;
}

void Report::add(const Record& record) {
  const Turn turn(mutex_);
  introduce(record);
  const Totals totals{1, record.seconds, record.flops, record.bytes_to_device, record.bytes_to_host};
  summary_.groups[{record.routine.index(), record.route, record.reason}].add(totals);
  if (record.reason == Reason::below_threshold && ++small_rows_ > most_small_rows)
    return count_unlisted(record, totals);
  const bool describes_gpu = record.gpu.visible > 0 && !std::exchange(has_described_gpu_, true);
  write(readable_ ? readable_call_row(record)
                  : json_call_row(record, Seconds(record.start - origin_).count(), describes_gpu));
}

void Report::add_tiles(const Record& record, std::span<const Interval> intervals) {
  if (readable_ || intervals.empty()) return;
  const Turn turn(mutex_);
  introduce(record);
  for (const Interval& interval : intervals)
    write(json_tile_row(interval, Seconds(interval.start - origin_).count()));
}

void Report::write_summary() {
  // A signal handler may call `exit` on the very thread that holds the lock.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + std::chrono::seconds(1));
  if (lock) summarise();
}

void Report::end() {
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + std::chrono::seconds(1));
  if (!lock) return;
  summarise();
  file_.reset();
  summary_ = {};
}

void Report::summarise() {
  if (summary_.groups.empty()) return;
  summary_.elapsed_seconds = Seconds(Clock::now() - origin_).count();
  write(readable_ ? readable_summary_row(summary_) : json_summary_row(summary_));
}

}  // namespace blasoff
