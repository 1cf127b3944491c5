#include "replay.h"

#include <algorithm>
#include <cmath>

#include "lapack/effort.h"
#include "plan/devices.h"
#include "plan/dry_run.h"
#include "system/processors.h"

namespace blasoff::tools {

namespace {

/// The column-major call, tightly stored. A batch of unlike groups becomes as many of its first as take its
/// flops.
Call call_of(const ReportedCall& row) {
  const auto [m, n] = row.row_major ? std::pair(row.n, row.m) : std::pair(row.m, row.n);
  const Side side = row.flags[0] == 'R' ? Side::right : Side::left;
  const double like_first =
      row.batch == 1
          ? 1
          : row.totals.flops / std::max(1.0, call_of_shape(row.routine, m, n, row.k, side).flops());
  Call call = at_imaginary_addresses(call_of_shape(row.routine, m, n, row.k, side, std::llround(like_first)));
  if (row.has_one_factor) call.b = call.a;
  return call;
}

}  // namespace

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
                           rates_for(call.routine, settings, host, budgets), budgets.front(), chosen > 0};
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
         std::min({call.m, call.n, call.k}) <= 0 || call.size > 1e8;
}

Decision Replay::decide(const ReportedCall& call, double cpu_seconds, bool has_started) {
  const Settings& settings = scenario_.config.of(call.routine);
  const Machine& machine = machine_for(call);
  Rates rates = has_started ? machine.after_start : machine.before_start;
  const auto count = static_cast<double>(call.totals.calls);
  rates.cpu = (call.totals.flops + call.inner_flops) / cpu_seconds;
  rates.cpu_is_exact = true;
  if (!is_lapack(call.routine.family)) {
    // Most rows are of calls so small that this settles them.
    const double most_volume = (call.size + 1) * (call.size + 1) * (call.size + 1);
    if (call.batch == 1 && most_volume < least_offloaded_volume(call.routine, settings, rates))
      return {false, Reason::below_threshold};
    return blasoff::decide(call_of(call), settings, rates);
  }
  const auto problem =
      lapack::problem_of_shape(call.routine, call.m, call.n, call.k, call.nrhs, call.flags.data());
  // The row does not say how many eigenvectors were wanted, but its time on the CPU does.
  rates.cpu = lapack::effort_of(problem).flops * count / cpu_seconds;
  return has_started ? decide_within_budget(problem, settings, rates)
                     : blasoff::decide(problem, settings, rates);
}

Replayed Replay::replay(const ReportedCall& call, StartLedger& ledger) {
  const double estimate = cpu_seconds_of(call);
  const bool has_estimate = estimate > 0 && call.totals.flops + call.inner_flops > 0;
  const double on_cpu = call.route == Route::cpu || !has_estimate ? call.totals.seconds : estimate;
  Replayed result{call.is_simulated ? on_cpu : call.totals.seconds};
  if (call.known_reason == Reason::device_operand) {
    ledger.pay({true, Reason::device_operand});
    result.offloaded = call.totals.calls;
  }
  if (!has_estimate || call.known_reason == Reason::device_operand || stays_in_any_case(call)) {
    result.cpu_seconds = result.baseline_seconds;
    return result;
  }
  result.cpu_seconds = on_cpu;
  Decision decision = decide(call, estimate, ledger.is_paid());
  if (!decision.offload) return result;
  result.waiting = ledger.calls_held_back(decision, call.totals.calls);
  if (result.waiting == call.totals.calls) return result;
  const bool knew_gpu = ledger.is_paid();
  result.start_seconds = ledger.pay(decision);
  if (!knew_gpu) decision = decide(call, estimate, true);
  if (!decision.offload || !machine_for(call).has_device) return result;
  result.offloaded = call.totals.calls - result.waiting;
  if (decision.math == Math::emulated) result.emulated = result.offloaded;
  result.cpu_seconds *= static_cast<double>(result.waiting) / static_cast<double>(call.totals.calls);
  result.gpu_seconds = decision.offloaded_seconds * static_cast<double>(result.offloaded);
  return result;
}

}  // namespace blasoff::tools
