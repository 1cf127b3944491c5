#include "execute/solver_errand.h"

#include <mutex>
#include <vector>

#include "cuda/profiler.h"
#include "system/futex.h"

namespace blasoff {

struct SolverErrand::Shared {
  Shared(const DeviceRun& run, const Recipe& recipe, const lapack::WorkspaceNeed& need)
      : lease(run.lease),
        gate(run.options.gate),
        is_exiting(*run.options.is_exiting),
        steps(recipe.steps),
        host_memory(need.host),
        workspace{lease.device_memory().subspan(recipe.bytes), host_memory} {}

  void solve() {
    if (gate.is_closed()) throw cuda::Error(Reason::exiting, "the program is exiting");
    const cuda::Context::Current current(lease.context());
    const cuda::ProfilerRange range("compute");
    for (const lapack::SolverStep& step : steps) {
      perturbation += lease.lanes().solve(cuda::first_compute_lane, step, workspace);
      gate.arm_after(1000 + 4 * static_cast<std::size_t>(step.kind) +
                     static_cast<std::size_t>(step.precision));
    }
    for (const Backoff backoff; !lease.lanes().is_idle(); backoff.pause()) {
      if (is_written_off || (is_left && is_exiting))
        throw cuda::Error(Reason::exiting, "a LAPACK call was given up");
    }
  }

  void run() noexcept {
    const ExitGate::Pass pass(gate);
    try {
      solve();
    } catch (...) {
      failure = cuda::current_failure();
    }
    const std::lock_guard lock(mutex);
    // Nobody else is there to see that nothing stays queued.
    if (is_left && failure) lease.lender().close(*failure);
    lease_owner.reset();
    if (is_written_off) gate.write_off(-1);
    is_done = 1;
    wake_all(is_done);
  }

  const Lease& lease;
  ExitGate& gate;
  const std::atomic<bool>& is_exiting;
  const FixedList<lapack::SolverStep, 4> steps;
  std::vector<std::byte> host_memory;
  const cuda::Workspace workspace;

  double perturbation = 0;  ///< This and the next are the solver's thread's until it is done.
  std::optional<cuda::Error> failure;

  std::mutex mutex;  ///< The rest is changed only under this.
  FutexWord is_done = 0;
  std::atomic<bool> is_left = false;
  std::atomic<bool> is_written_off = false;
  std::shared_ptr<const Lease> lease_owner;
};

SolverErrand::SolverErrand(const DeviceRun& run, const Recipe& recipe, const lapack::WorkspaceNeed& need)
    : run_(run), shared_(std::make_shared<Shared>(run, recipe, need)) {
  if (!Errand::start_apart([shared = shared_] { shared->run(); })) shared_->run();
}

SolverErrand::~SolverErrand() {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->is_done != 0) return;
  shared_->lease_owner = run_.lease_owner;
  shared_->is_left = run_.outcome.is_left_running = true;
}

double SolverErrand::wait(double expected_seconds) {
  run_.watchdog.expect(Watchdog::blind_patience * expected_seconds);
  while (shared_->is_done == 0) {
    run_.options.throw_if_stopped();
    if (run_.copies.help()) continue;
    sleep_while(shared_->is_done, 0, std::chrono::milliseconds(2));
    try {
      run_.watchdog.check_blindly();
    } catch (const cuda::Error&) {
      const std::lock_guard lock(shared_->mutex);
      if (shared_->is_done != 0) break;
      shared_->is_written_off = true;
      run_.options.gate.write_off(1);
      throw;
    }
  }
  if (const std::optional<cuda::Error>& failure = shared_->failure) throw cuda::Error(*failure);
  return shared_->perturbation;
}

}  // namespace blasoff
