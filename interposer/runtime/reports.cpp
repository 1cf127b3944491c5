#include "runtime/reports.h"

#include <memory>

#include "config/values.h"

namespace blasoff {

const std::string* Reports::destination_of(const std::string& setting) {
  return new std::string(lower_case(setting) == "stderr" ? "stderr" : absolute_pattern(setting));
}

Report& Reports::made_once(std::atomic<Report*>& report, const std::string& destination, Report::Kind kind) {
  auto made = std::make_unique<Report>(destination, setup_, host_, Report::Start::start_of_process, kind);
  Report* current = nullptr;
  return report.compare_exchange_strong(current, made.get()) ? *made.release() : *current;
}

Report& Reports::main() {
  if (Report* current = main_) return *current;
  return made_once(main_, *destination_, Report::Kind::users);
}

Report& Reports::for_verdict() {
  if (Report* current = for_verdict_) return *current;
  return made_once(for_verdict_, tally_->report_path.data(), Report::Kind::for_verdict);
}

void Reports::flush_level_2() {
  level_2.take_each([&](std::string_view routine, const Totals& totals, const char* cpu_blas) {
    if (tally_ != nullptr) {
      tally_->has_seen_calls = true;
      if (any()) tally_->has_small_calls = true;
    }
    const Record library{.cpu_blas = cpu_blas, .start = Clock::now()};
    for_each([&](Report& report) { report.add_level_2(routine, totals, library); });
  });
}

void Reports::follow_settings() {
  const std::string& setting = setup_.load()->config.process.report;
  if (setting == setting_) return;
  flush_level_2();
  setting_ = setting;
  if (!setting.empty()) destination_ = destination_of(setting);
  // With none to follow it, the ended one stays, and takes no more rows.
  Report* ended = setting.empty()
                      ? main_.load()
                      : main_.exchange(new Report(*destination_, setup_, host_, Report::Start::now));
  has_main_ = !setting.empty();
  if (ended != nullptr) ended->end();
}

int Reports::begin_profile(const std::string& path) {
  flush_level_2();
  auto made = std::make_unique<Report>(absolute_pattern(path), setup_, host_, Report::Start::now);
  for (int i = 0; i < most_profiles; ++i) {
    if (Report* none = nullptr; !profiles_[i].compare_exchange_strong(none, made.get())) continue;
    static_cast<void>(made.release());
    ++profile_count_;
    return i + 1;
  }
  return 0;
}

void Reports::end_profile(int number) {
  flush_level_2();
  Report* ended = number >= 1 && number <= most_profiles ? profiles_[number - 1].exchange(nullptr) : nullptr;
  if (ended == nullptr) return;
  --profile_count_;
  ended->end();
}

void Reports::end_all() {
  flush_level_2();
  if (Report* report = main_) report->write_summary();
  if (Report* report = for_verdict_) report->write_summary();
  for (int number = 1; number <= most_profiles; ++number) end_profile(number);
}

void Reports::after_fork() {
  main_ = nullptr;
  for_verdict_ = nullptr;
  level_2.after_fork();
  for (std::atomic<Report*>& profile : profiles_) profile = nullptr;
  profile_count_ = 0;
}

}  // namespace blasoff
