#include "plan/policy.h"

#include <limits>

#include "lapack/row.h"

namespace blasoff {
namespace {

bool stays_on_cpu(const Settings& settings) {
  return settings.mode == Mode::cpu || settings.cpu_share == 1.0;
}

Reason reason_for(Routine routine, const Appraisal& appraisal, const Settings& settings, const Rates& rates) {
  if (!appraisal.valid) return Reason::invalid_arguments;
  if (appraisal.volume == 0) return Reason::no_arithmetic;
  if (stays_on_cpu(settings)) return Reason::mode_cpu;
  if (appraisal.volume < least_offloaded_volume(routine, settings, rates)) return Reason::below_threshold;
  if (appraisal.obstacle) return *appraisal.obstacle;
  if (settings.mode == Mode::gpu) return Reason::mode_gpu;
  const bool is_faster =
      margin_toward_cpu(routine, settings) * appraisal.offloaded_seconds < appraisal.cpu_seconds;
  if (!settings.threshold) {
    if (!is_faster) return Reason::cpu_faster;
    const bool saves_little =
        appraisal.cpu_seconds - appraisal.offloaded_seconds < least_saving_for_fixed_route;
    return saves_little && !appraisal.has_unique_answer ? Reason::gain_too_small : Reason::gpu_faster;
  }
  const auto forced = static_cast<double>(settings.lapack_threshold.value_or(0));
  const bool is_forced = !is_lapack(routine.family) ||
                         (settings.lapack_threshold && appraisal.volume >= forced * forced * forced);
  return is_forced || is_faster ? Reason::above_threshold : Reason::cpu_faster;
}

}  // namespace

void Appraisal::add(const Call& call, const Settings& settings, const Rates& rates) {
  valid = valid && call.is_valid();
  if (!valid || !call.has_arithmetic()) return;
  // BLAS forbids this, yet a program may have come to rely on what its own library makes of it.
  if (call.output_overlaps_input()) obstacle = Reason::operands_overlap;
  volume += call.volume();
  flops += call.flops();
  const double on_cpu = predicted_cpu_seconds(call, rates);
  const double share = cpu_share_of(call, settings, rates);
  cpu_seconds += on_cpu;
  const Prediction prediction = predict(call, settings, rates);
  if (prediction.math != Math::native) math = prediction.math;
  const double on_gpu = prediction.seconds + (settings.verify ? predicted_verify_seconds(call) : 0);
  offloaded_seconds += std::max({share * on_cpu, (1 - share) * on_gpu, offload_latency_seconds});
}

void Appraisal::add(const lapack::Problem& problem, const Settings& settings, const Rates& rates,
                    std::optional<lapack::Method> method) {
  valid = problem.is_valid();
  if (!valid) return;
  volume = problem.volume();
  flops = lapack::effort_of(problem).flops;
  cpu_seconds = predicted_cpu_seconds(problem, rates);
  offloaded_seconds = cpu_seconds;
  if (is_only_timed(problem.routine.family)) {
    obstacle = Reason::only_timed;
    return;
  }
  const lapack::OffloadedRow& row = offloaded_row_of(problem);
  has_unique_answer = row.has_unique_answer(problem);
  obstacle = fits_any_device(problem) ? row.obstacle(problem) : Reason::out_of_memory;
  if (obstacle || volume == 0) return;
  if (problem.has_overlap()) obstacle = Reason::operands_overlap;
  const std::optional<LapackPrediction> prediction =
      method ? predict(problem, *method, settings, rates) : predict(problem, settings, rates);
  if (!prediction) {
    obstacle = Reason::unsupported_job;
    return;
  }
  offloaded_seconds = prediction->seconds;
  math = prediction->math;
}

double least_offloaded_volume(Routine routine, const Settings& settings, const Rates& rates) {
  if (stays_on_cpu(settings)) return std::numeric_limits<double>::infinity();
  if (settings.mode == Mode::gpu) return 0;
  if (settings.threshold) {
    const auto size = static_cast<double>(*settings.threshold);
    return size * size * size;
  }
  // Threads that make calls as small as this would only queue for the device.
  constexpr double most_small_volume = 100 * 100 * 100;
  // An eigenproblem has about this many flops, at most, for each unit of its volume.
  const double flops = is_lapack(routine.family) ? 50 : call_of_shape(routine, 1, 1, 1).flops();
  return std::max(most_small_volume + 1, offload_latency_seconds * rates.cpu / flops);
}

double margin_toward_cpu(Routine routine, const Settings& settings) {
  const bool is_measured = settings.cpu_rate && settings.gpu_rate;
  if (is_lapack(routine.family)) return is_measured && settings.gpu_latency ? 1.1 : 1.5;
  return is_measured ? 1.02 : 1.3;
}

Decision decide(Routine routine, const Appraisal& appraisal, const Settings& settings, const Rates& rates) {
  const Reason reason = reason_for(routine, appraisal, settings, rates);
  return {reason == Reason::mode_gpu || reason == Reason::above_threshold || reason == Reason::gpu_faster,
          reason,
          appraisal.cpu_seconds,
          appraisal.offloaded_seconds,
          is_lapack(routine.family),
          appraisal.math,
          !appraisal.has_unique_answer};
}

Decision decide(const Call& call, const Settings& settings, const Rates& rates) {
  Appraisal appraisal;
  appraisal.add(call, settings, rates);
  return decide(call.routine, appraisal, settings, rates);
}

Decision decide(const lapack::Problem& problem, const Settings& settings, const Rates& rates,
                std::optional<lapack::Method> method) {
  Appraisal appraisal;
  appraisal.add(problem, settings, rates, method);
  return decide(problem.routine, appraisal, settings, rates);
}

bool is_crowded_out(const Decision& decision, const Settings& settings, double queued_seconds, int refusals) {
  if (decision.reason != Reason::gpu_faster || settings.reproducible || decision.has_fixed_route)
    return false;
  // A thread that waits leaves its core idle, and adds nothing to a GPU that is busy already. But threads
  // with equal work should end together, so one that has been refused twice may wait for one call more.
  const double patience = decision.saving() / 8 + (refusals >= 2 ? 1.25 * decision.offloaded_seconds : 0);
  return queued_seconds > std::min(patience, decision.saving());
}

Decision decide_within_budget(const lapack::Problem& problem, const Settings& settings, const Rates& rates) {
  Decision decision = decide(problem, settings, rates);
  if (!decision.offload) return decision;
  const std::optional<Reason> refusal = predict(problem, settings, rates).refusal;
  decision.offload = !refusal;
  decision.reason = refusal.value_or(decision.reason);
  return decision;
}

}  // namespace blasoff
