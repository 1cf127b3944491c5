#include "runtime/live_config.h"

#include <algorithm>

#include "config/load.h"
#include "site/tuned_rates.h"

namespace blasoff {

LiveConfig::LiveConfig() : tuned_(read_tuned_rates(std::nullopt)) { rebuild(); }

int LiveConfig::change(std::vector<Assignment> assignments) {
  const std::lock_guard lock(mutex_);
  variables_ = read_variables();
  ++last_change_;
  for (Assignment& each : assignments) changes_.emplace_back(std::move(each)).layer = last_change_;
  rebuild();
  return last_change_;
}

void LiveConfig::undo(int change) {
  const std::lock_guard lock(mutex_);
  std::erase_if(changes_, [&](const Assignment& each) { return each.layer == change; });
  variables_ = read_variables();
  rebuild();
}

bool LiveConfig::note_gpu(const std::string& kind) {
  const std::lock_guard lock(mutex_);
  if (tuned_.assignments.empty()) return false;
  tuned_ = read_tuned_rates(kind);
  rebuild();
  return true;
}

void LiveConfig::rebuild() {
  Config config = load_config(file_, changes_, tuned_, variables_);
  const auto same = std::ranges::find_if(setups_, [&](const Setup& old) {
    return old.config.process == config.process && old.config.routines == config.routines;
  });
  if (same != setups_.end()) {
    current_ = &*same;
    return;
  }
  // A log's path is taken from the folder in which it was first given.
  const Setup* last = current_;
  const bool keeps_log = last != nullptr && last->config.process.log == config.process.log &&
                         last->config.process.log_level == config.process.log_level;
  Log log = keeps_log ? last->log : Log(config.process);
  current_ = &setups_.emplace_back(Setup{std::move(config), std::move(log)});
}

}  // namespace blasoff
