#include "plan/start_ledger.h"

namespace blasoff {
namespace {

/// How many steps cover a distance, from 1 to `most`.
std::int64_t steps_to_cover(double distance, double step, std::int64_t most) {
  const double steps = std::clamp(distance / step, 1.0, static_cast<double>(most));
  const auto whole = static_cast<std::int64_t>(steps);
  return static_cast<double>(whole) < steps ? whole + 1 : whole;
}

}  // namespace

/// A part that has not begun is taken to begin now.
double StartLedger::ready_at(bool needs_solver) const {
  const double cuda = has_begun_cuda() ? cuda_ready_at_.load() : clock_ + cuda_start_seconds;
  if (!needs_solver) return cuda;
  return has_begun_solver() ? solver_ready_at_.load() : std::max(cuda, clock_.load()) + solver_start_seconds;
}

void StartLedger::begin_cuda() { cuda_ready_at_ = ready_at(false); }

void StartLedger::begin_solver() {
  begin_cuda();
  solver_ready_at_ = ready_at(true);
}

// Each turn of the loop takes all the calls up to the next change, since `count` may be huge.
std::int64_t StartLedger::calls_held_back(const Decision& decision, std::int64_t count) {
  if (decision.reason != Reason::gpu_faster || decision.has_fixed_route) return 0;
  const double saving = decision.saving();
  std::int64_t held = 0;
  while (held < count) {
    const double wait = ready_at(decision.needs_solver) - clock_;
    if (wait <= saving) break;
    if (forgone_ + saving >= saving_that_begins_start) begin_cuda();
    if (decision.needs_solver && forgone_by_lapack_ + saving >= saving_that_begins_start) begin_solver();

    std::int64_t calls = steps_to_cover(wait - saving, decision.cpu_seconds, count - held);
    const auto stop_before_begin = [&](double forgone) {
      calls = steps_to_cover(saving_that_begins_start - forgone - saving, saving, calls);
    };
    if (!has_begun_cuda()) stop_before_begin(forgone_);
    if (decision.needs_solver && !has_begun_solver()) stop_before_begin(forgone_by_lapack_);

    const auto weight = static_cast<double>(calls);
    forgone_ += weight * saving;
    if (decision.needs_solver) forgone_by_lapack_ += weight * saving;
    if (has_begun_cuda()) clock_ += weight * decision.cpu_seconds;
    held += calls;
  }
  return held;
}

double StartLedger::pay(const Decision& decision) {
  const double wait = ready_at(decision.needs_solver) - clock_;
  if (!is_paid_) is_paid_ = true;
  if (wait <= 0) return 0;
  begin_cuda();
  if (decision.needs_solver) begin_solver();
  clock_ = ready_at(decision.needs_solver);
  return wait;
}

}  // namespace blasoff
