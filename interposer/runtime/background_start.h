// Starting CUDA on one of our threads, while the program goes on with its own work.
#pragma once

#include <atomic>

#include "plan/start_ledger.h"

namespace blasoff {

class Process;

/// It only does early what the first offload would do anyway, and leaves every failure for that call to meet.
/// So no route depends on how far it has come. Any thread may use it.
class BackgroundStart {
 public:
  /// Starts what the ledger has begun, with the devices of this routine. It does each part once.
  void follow(const StartLedger& ledger, Process& process, Routine routine);

  /// Meanwhile a question to the driver, or a `dlopen`, could wait for the whole start.
  bool is_under_way() const { return under_way_ > 0; }

  /// The start loads libraries, and a child that was forked in the middle of that could load none itself.
  void finish_before_fork() const;
  void after_fork() { under_way_ = 0; }

 private:
  static void run(Process& process, Routine routine, bool with_solver);

  std::atomic<bool> has_begun_cuda_ = false;
  std::atomic<bool> has_begun_solver_ = false;
  std::atomic<int> under_way_ = 0;
};

}  // namespace blasoff
