#include "runtime/background_start.h"

#include <thread>

#include "runtime/process.h"
#include "system/task.h"

namespace blasoff {

void BackgroundStart::follow(const StartLedger& ledger, Process& process, Routine routine) {
  // A library's constructor holds the loader's lock, for which the start would wait. A later call begins it.
  if (!ledger.has_begun_cuda() || Task::must_stay()) return;
  const bool with_solver = ledger.has_begun_solver() && is_lapack(routine.family);
  std::atomic<bool>& has_begun = with_solver ? has_begun_solver_ : has_begun_cuda_;
  if (has_begun.exchange(true)) return;

  ++under_way_;
  const auto work = [this, &process, routine, with_solver] {
    if_memory_allows([&] { run(process, routine, with_solver); });
    --under_way_;
  };
  bool has_thread = false;
  if_memory_allows([&] { has_thread = Task::start_apart(work); });
  if (!has_thread) --under_way_;
}

// Each step holds a pass of the exit gate, so a program that ends waits for that step alone.
void BackgroundStart::run(Process& process, Routine routine, bool with_solver) {
  if (with_solver && process.gpus.solver_absence()) return;
  if (process.start_driver()) return;
  OffloadOptions options = process.gpus.options_for(routine, process.config().of(routine));
  if (process.gpus.open(options)) return;
  if (with_solver) process.gpus.start_solver(options);
}

void BackgroundStart::finish_before_fork() const {
  using namespace std::chrono_literals;
  // The driver may fork on the start's own thread, and a constructor that forks holds a lock that it needs.
  if (under_way_ == 0 || Task::is_in_own_work() || Task::must_stay()) return;
  const auto deadline = Clock::now() + 30s;
  while (under_way_ > 0 && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

}  // namespace blasoff
