// The settings of a running process, which the program may change.
#pragma once

#include <deque>
#include <mutex>

#include "config/load.h"
#include "report/setup.h"

namespace blasoff {

class LiveConfig {
 public:
  LiveConfig();

  /// These take no lock.
  const CurrentSetup& current() const { return current_; }
  const Setup& setup() const { return *current_; }

  /// Gives the number by which to undo it. The variables are read again too.
  int change(std::vector<Assignment> assignments);
  void undo(int change);
  /// Puts the rates that were tuned for this kind of GPU in place of a guess. False if none were.
  bool note_gpu(const std::string& kind);

  void after_fork() { new (&mutex_) std::mutex; }

 private:
  void rebuild();

  CurrentSetup current_ = nullptr;
  std::mutex mutex_;  ///< Guards the rest.
  const ConfigFile file_ = read_config_file();
  std::vector<Assignment> variables_ = read_variables();
  Reading tuned_;
  std::vector<Assignment> changes_;  ///< Each has its change's number as its layer.
  int last_change_ = 0;
  std::deque<Setup> setups_;  ///< One that comes again is reused.
};

}  // namespace blasoff
