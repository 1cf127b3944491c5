#include "replay.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "lapack/effort.h"
#include "plan/devices.h"
#include "plan/dry_run.h"
#include "system/processors.h"

namespace blasoff::tools {

// A batch of unlike groups becomes as many of its first as take its flops.
Call call_of(const ReportedCall& row) {
  const auto [m, n] = row.row_major ? std::pair(row.n, row.m) : std::pair(row.m, row.n);
  const Side side = row.flags[0] == 'R' ? Side::right : Side::left;
  std::int64_t batch = 1;
  if (row.batch != 1) {
    const double flops_each = row.totals.flops / static_cast<double>(row.totals.calls);
    batch = std::llround(flops_each / std::max(1.0, call_of_shape(row.routine, m, n, row.k, side).flops()));
  }
  Call call = at_imaginary_addresses(call_of_shape(row.routine, m, n, row.k, side, batch));
  if (row.has_one_factor) call.b = call.a;
  return call;
}

lapack::Problem problem_of(const ReportedCall& row) {
  return lapack::problem_of_shape(row.routine, row.m, row.n, row.k, row.nrhs, row.flags.data());
}

bool is_too_small_for_model(const ReportedCall& call) { return call.size < 100; }

bool has_sound_extents(const ReportedCall& row) {
  return std::min({row.m, row.n, row.k}) > 0 && row.size <= 1e8;
}

void ReplayedStart::reach(const ReportedCall& call) {
  now_ = std::max(end_of_last_, call.start);
  end_of_last_ = now_ + call.totals.seconds + call.inner_seconds;
  seconds_each_ = (end_of_last_ - now_) / static_cast<double>(call.totals.calls);
}

void ReplayedStart::follow_ledger() {
  if (ledger_.has_begun_cuda() && !cuda_ready_at_) cuda_ready_at_ = now_ + cuda_start_seconds;
  if (ledger_.has_begun_solver() && !solver_ready_at_)
    solver_ready_at_ = std::max(now_, cuda_ready_at_.value_or(0)) + solver_start_seconds;
}

std::int64_t ReplayedStart::calls_held_back(const Decision& decision, std::int64_t count) {
  const std::int64_t held = ledger_.calls_held_back(decision, count);
  follow_ledger();
  now_ += seconds_each_ * static_cast<double>(held);
  return held;
}

double ReplayedStart::pay(const Decision& decision) {
  if (!is_cold_) return 0;
  ledger_.pay(decision);
  follow_ledger();
  const double ready_at = (decision.needs_solver ? solver_ready_at_ : cuda_ready_at_).value_or(0);
  const double wait = std::max(0.0, ready_at - now_);
  // The recorded times do not hold the wait, during which the start has gone on.
  if (cuda_ready_at_) *cuda_ready_at_ -= wait;
  if (solver_ready_at_) *solver_ready_at_ -= wait;
  return wait;
}

void Replayed::add(const Replayed& other) {
  baseline_seconds += other.baseline_seconds;
  cpu_seconds += other.cpu_seconds;
  gpu_seconds += other.gpu_seconds;
  start_seconds += other.start_seconds;
  offloaded += other.offloaded;
  emulated += other.emulated;
  waiting += other.waiting;
}

const Replay::Machine& Replay::machine_for(const ReportedCall& call) {
  const std::pair key{call.process->processors, call.routine.index()};
  if (const auto found = machines_.find(key); found != machines_.end()) return found->second;
  HostModel host = host_model();
  if (key.first > 0) host.processors = key.first;
  const Settings& settings = scenario_.config.of(call.routine);
  const std::vector visible(scenario_.gpu.count, scenario_.gpu.model);
  const std::size_t chosen = choose_devices(settings.devices, visible, {}).size();
  const std::vector budgets(std::max<std::size_t>(chosen, 1), budget_of(0, settings, visible, {}));
  return machines_[key] = {rates_for(call.routine, settings, host, DeviceModel{}),
                           rates_for(call.routine, settings, host, budgets), chosen > 0};
}

/// What the policy would take all of the row's calls to need on the CPU that made the report.
double Replay::cpu_seconds_of(const ReportedCall& call) {
  const double flops = call.totals.flops + call.inner_flops;
  if (const std::optional<double>& rate = scenario_.config.of(call.routine).cpu_rate) return flops / *rate;
  double& last_rate = cpu_rates_[call.routine.index()];
  if (call.predicted_cpu_seconds > 0) last_rate = flops / call.predicted_cpu_seconds;
  if (call.predicted_cpu_seconds > 0 || !call.is_unlisted) return call.predicted_cpu_seconds;
  return last_rate > 0 ? flops / last_rate : call.totals.seconds;
}

/// For a reason that lies in the program or its data, and that no setting or GPU changes.
bool Replay::stays_in_any_case(const ReportedCall& call) const {
  const Reason reason = call.known_reason.value_or(Reason::below_threshold);
  const ReasonKind kind = kind_of(reason);
  const bool is_too_large =
      reason == Reason::out_of_memory && is_lapack(call.routine.family) && scenario_.is_own_gpu;
  return kind == ReasonKind::call || kind == ReasonKind::data || kind == ReasonKind::process_end ||
         reason == Reason::fork_foreseen || is_too_large || (call.is_unlisted && call.is_inside) ||
         !has_sound_extents(call);
}

// A decision takes microseconds, and there are many cards. So in a long report, calls whose extents and times
// agree in their first five bits share one.
Decision Replay::decide(const ReportedCall& call, double cpu_seconds, bool has_started) {
  constexpr std::int64_t most_exact = 4000;
  constexpr std::size_t most_kept = 20'000;
  const bool has_threshold = scenario_.config.of(call.routine).threshold.has_value();
  ++decision_count_;
  if (has_threshold || decision_count_ <= most_exact) return decide_exactly(call, cpu_seconds, has_started);
  const auto rough = [](std::uint64_t value) {
    return value - value % std::max(1UL, std::bit_floor(value) / 16);
  };
  const double seconds_each = cpu_seconds / static_cast<double>(call.totals.calls);
  const std::array<std::uint64_t, 8> key{
      2 * call.routine.index() + (has_started ? 1 : 0),
      std::hash<std::string_view>{}(call.flags.data()),
      rough(call.m),
      rough(call.n),
      rough(call.k),
      rough(call.nrhs),
      rough(call.batch),
      rough(static_cast<std::uint64_t>(std::min(seconds_each * 1e9, 1e18)))};
  if (const auto found = rough_decisions_.find(key); found != rough_decisions_.end()) return found->second;
  if (rough_decisions_.size() == most_kept) rough_decisions_.clear();
  return rough_decisions_.emplace(key, decide_exactly(call, cpu_seconds, has_started)).first->second;
}

Decision Replay::decide_exactly(const ReportedCall& call, double cpu_seconds, bool has_started) {
  const Settings& settings = scenario_.config.of(call.routine);
  const Machine& machine = machine_for(call);
  Rates rates = has_started ? machine.after_start : machine.before_start;
  const auto count = static_cast<double>(call.totals.calls);
  rates.cpu = (call.totals.flops + call.inner_flops) / cpu_seconds;
  rates.cpu_is_exact = true;
  rates.cpu_memory = std::numeric_limits<double>::infinity();
  if (!is_lapack(call.routine.family)) {
    // Most rows are of calls so small that this settles them.
    const double most_volume = (call.size + 1) * (call.size + 1) * (call.size + 1);
    if (call.batch == 1 && most_volume < least_offloaded_volume(call.routine, settings, rates))
      return {false, Reason::below_threshold};
    return blasoff::decide(call_of(call), settings, rates);
  }
  const lapack::Problem problem = problem_of(call);
  // The row does not say how many eigenvectors were wanted, but its time on the CPU does.
  rates.cpu = lapack::effort_of(problem).flops * count / cpu_seconds;
  return has_started ? decide_within_budget(problem, settings, rates)
                     : blasoff::decide(problem, settings, rates);
}

Replayed Replay::on_cpu(const ReportedCall& call) {
  const double estimate = cpu_seconds_of(call);
  const bool is_estimated =
      call.route != Route::cpu && estimate > 0 && call.known_reason != Reason::device_operand;
  const double seconds = is_estimated ? estimate : call.totals.seconds;
  return {call.is_simulated ? seconds : call.totals.seconds, seconds};
}

Replayed Replay::replay(const ReportedCall& call, ReplayedStart& start) {
  Replayed result = on_cpu(call);
  if (call.known_reason == Reason::device_operand) {
    // Its recorded time holds the start already.
    start.reach(call);
    start.pay({true, Reason::device_operand});
    result.offloaded = call.totals.calls;
    return result;
  }
  const double estimate = cpu_seconds_of(call);
  if (estimate <= 0 || call.totals.flops + call.inner_flops <= 0 || stays_in_any_case(call)) {
    result.cpu_seconds = result.baseline_seconds;
    return result;
  }
  // Most rows of a long report end here.
  const Settings& settings = scenario_.config.of(call.routine);
  if (is_too_small_for_model(call) && !settings.threshold && settings.mode != Mode::gpu) return result;
  const bool knew_gpu = start.is_paid();
  Decision decision = decide(call, estimate, knew_gpu);
  if (!decision.offload) return result;
  start.reach(call);
  result.waiting = start.calls_held_back(decision, call.totals.calls);
  if (result.waiting == call.totals.calls) return result;
  result.start_seconds = start.pay(decision);
  if (!knew_gpu) decision = decide(call, estimate, true);
  if (!decision.offload || !machine_for(call).has_device) return result;
  result.offloaded = call.totals.calls - result.waiting;
  if (decision.math == Math::emulated) result.emulated = result.offloaded;
  result.cpu_seconds *= static_cast<double>(result.waiting) / static_cast<double>(call.totals.calls);
  result.gpu_seconds = decision.offloaded_seconds * static_cast<double>(result.offloaded);
  return result;
}

}  // namespace blasoff::tools
