#include "advice.h"

#include <spdlog/fmt/fmt.h>

#include "../config_editor.h"
#include "plan/cost.h"

namespace blasoff::tools {
namespace {

using Bucket = Advice::Bucket;

/// Measured time over predicted time on one side, in the nearest bucket that ran there.
double correction(const Advice::Buckets& buckets, int near, Bucket::Side Bucket::*side,
                  double Bucket::Side::*predicted) {
  // Much smaller calls say little of large ones, being mostly overhead.
  constexpr int most_distance_below = 4;
  double best = 1;
  int distance = std::numeric_limits<int>::max();
  for (const auto& [index, bucket] : buckets) {
    const Bucket::Side& ran = bucket.*side;
    if (ran.*predicted <= 0 || near - index > most_distance_below || std::abs(index - near) >= distance)
      continue;
    distance = std::abs(index - near);
    best = ran.seconds / ran.*predicted;
  }
  return best;
}

struct Choice {
  std::optional<double> threshold;  ///< Nothing: keep every call on the CPU.
  double saving = 0;
};

Choice best_threshold(const Advice::Buckets& buckets) {
  // Seconds relative to the run as it was, with every bucket on the CPU, and then with each moved in turn.
  std::vector<std::pair<double, double>> moves;
  double change = 0;
  for (const auto& [index, bucket] : buckets) {
    const double cpu = correction(buckets, index, &Bucket::on_cpu, &Bucket::Side::predicted_cpu_seconds);
    const double gpu = correction(buckets, index, &Bucket::on_gpu, &Bucket::Side::predicted_gpu_seconds);
    const double to_cpu =
        cpu * (bucket.on_gpu.predicted_cpu_seconds + bucket.starting.predicted_cpu_seconds) -
        bucket.on_gpu.seconds - gpu * bucket.starting.predicted_gpu_seconds;
    const double to_gpu = gpu * bucket.on_cpu.predicted_gpu_seconds - bucket.on_cpu.seconds;
    change += to_cpu;
    moves.emplace_back(bucket.least_size, to_gpu - to_cpu);
  }
  Choice best{std::nullopt, -change};
  std::ranges::reverse(moves);
  for (const auto& [size, seconds] : moves) {
    change += seconds;
    if (-change > best.saving) best = {size, -change};
  }
  return best;
}

}  // namespace

void Advice::add(const ReportedCall& call) {
  seconds_ += call.totals.seconds;
  has_offloaded_ = has_offloaded_ || call.route != Route::cpu;
  is_simulated_ = is_simulated_ || call.is_simulated;
  if (!call.known_reason) return;
  const Reason reason = *call.known_reason;
  if (is_failure(reason)) failures_[static_cast<std::size_t>(reason)] += call.totals.calls;
  const bool was_choice = kind_of(reason) == ReasonKind::mode || kind_of(reason) == ReasonKind::policy;
  const bool had_one_route = call.route == Route::cpu || call.route == Route::gpu;
  if (!was_choice || call.is_unlisted || !had_one_route || call.size < 1 || !call.is_offloadable()) return;
  if (kind_of(reason) == ReasonKind::mode) had_mode_[call.routine.index()] = true;

  constexpr int buckets_in_octave = 4;
  Bucket& bucket =
      routines_[call.routine.index()][static_cast<int>(buckets_in_octave * std::log2(call.size))];
  bucket.least_size = std::min(bucket.least_size, call.size);
  Bucket::Side& offloaded = call.started_cuda ? bucket.starting : bucket.on_gpu;
  Bucket::Side& side = call.route == Route::cpu ? bucket.on_cpu : offloaded;
  if (call.predicted_gpu_seconds < call.totals.seconds) with_large_calls_.insert(call.process->number);
  if (reason == Reason::start_not_earned) held_back_seconds_ += call.totals.seconds;
  if (call.route == Route::gpu && is_lapack(call.routine.family)) has_offloaded_lapack_ = true;
  side.seconds += call.totals.seconds + call.inner_seconds;
  side.predicted_cpu_seconds += call.predicted_cpu_seconds;
  side.predicted_gpu_seconds += call.predicted_gpu_seconds;
  if (&side == &bucket.on_gpu) {
    gpu_seconds_ += call.totals.seconds;
    copying_seconds_ += call.stage_seconds.front() + call.stage_seconds.back();
  }
}

void Advice::end(const ReportedProcess& process) {
  if (with_large_calls_.erase(process.number) > 0) ++processes_;
}

/// What the run would newly wait for CUDA and cuSOLVER, if a threshold sent this routine to the GPU at once.
double Advice::cost_of_start(Routine routine) const {
  const double processes = std::max(1.0, processes_);
  const double of_solver = is_lapack(routine.family) ? processes * solver_start_seconds : 0;
  const double whole = processes * cuda_start_seconds + of_solver;
  if (!has_offloaded_) return whole;
  // The run has waited for the start already, but for the part that ran beside its calls.
  return std::min(whole, held_back_seconds_ + (has_offloaded_lapack_ ? 0 : of_solver));
}

Advice::Verdict Advice::thresholds() const {
  constexpr double least_share = 0.02;
  std::vector<std::pair<Routine, Choice>> choices;
  double saving = 0;
  double start = 0;
  for (std::size_t i = 0; i < routines_.size(); ++i) {
    const Choice choice = best_threshold(routines_[i]);
    if (choice.saving <= least_share * seconds_) continue;
    choices.emplace_back(Routine::at(i), choice);
    saving += choice.saving;
    if (choice.threshold) start = std::max(start, cost_of_start(Routine::at(i)));
  }
  if (choices.empty()) return {"# No other threshold is predicted to be faster.\n"};
  if (saving - start <= least_share * seconds_)
    return {
        fmt::format("# Offloading would save less than the {:.2g} s of waiting for CUDA to start.\n", start)};

  std::ranges::stable_sort(choices, std::greater(), [](const auto& each) { return each.second.saving; });
  Verdict verdict{
      "# A time that this run did not measure comes from the cost model; `blasoff tune` improves that.\n"
      "# A file may have each table only once. `blasoff report --apply` merges these into yours.\n"};
  for (const auto& [routine, choice] : choices) {
    // Each routine bears its share of the start.
    const std::string why = fmt::format("predicted to save {:.3g} s", choice.saving * (1 - start / saving));
    const std::string table = routine.name();
    if (choice.threshold)
      verdict.settings.push_back({table, "threshold", fmt::format("{:.0f}", *choice.threshold), why});
    if (!choice.threshold || had_mode_[routine.index()])
      verdict.settings.push_back({table, "mode", choice.threshold ? "\"auto\"" : "\"cpu\"", why});
  }
  verdict.saving = saving - start;
  return verdict;
}

std::string Advice::sentence() const {
  const Verdict advised = verdict();
  if (advised.settings.empty()) return {};
  std::string flags;
  for (const Assignment& each : advised.settings) {
    std::string value = each.value;
    std::erase(value, '"');
    flags += fmt::format("{}--set {}.{}={}", flags.empty() ? "" : " ", each.table, each.key, value);
  }
  return fmt::format("`{}`, which is predicted to save {:.3g} s; `blasoff report --apply` keeps it", flags,
                     advised.saving);
}

Advice::Verdict Advice::verdict() const {
  if (is_simulated_) return {"# The run was SIMULATED, and no advice is taken from simulated times.\n", {}};
  std::string text;
  for (std::size_t i = 0; i < reason_count; ++i) {
    if (failures_[i] > 0)
      text += fmt::format("# {} of the calls should have run on the GPU, but {}.\n", failures_[i],
                          meaning_of(static_cast<Reason>(i)));
  }
  if (!text.empty() && !has_offloaded_)
    return {
        text +
            "# `blasoff doctor` says more, and `blasoff report --what-if` predicts what a GPU would gain.\n",
        {}};
  if (copying_seconds_ > 0.7 * gpu_seconds_)
    text += "# Offloaded calls mostly waited for copying on the host: give the process more cores.\n";
  Verdict verdict = thresholds();
  if (!has_offloaded_ && !verdict.settings.empty())
    text += "# No call ran on a GPU, so this supposes that there is one; `blasoff doctor` checks that.\n";
  verdict.comments.insert(0, text);
  return verdict;
}

std::string Advice::text() const {
  const Verdict advised = verdict();
  return with_values(advised.comments, "the advice", advised.settings);
}

}  // namespace blasoff::tools
