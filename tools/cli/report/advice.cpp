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
  if (!was_choice || call.is_unlisted || !had_one_route || call.size < 1 ||
      is_only_timed(call.routine.family))
    return;
  if (kind_of(reason) == ReasonKind::mode) had_mode_[call.routine.index()] = true;

  constexpr int buckets_in_octave = 4;
  Bucket& bucket =
      routines_[call.routine.index()][static_cast<int>(buckets_in_octave * std::log2(call.size))];
  bucket.least_size = std::min(bucket.least_size, call.size);
  Bucket::Side& side =
      call.route == Route::cpu ? bucket.on_cpu : (call.started_cuda ? bucket.starting : bucket.on_gpu);
  side.seconds += call.totals.seconds + call.inner_seconds;
  side.predicted_cpu_seconds += call.predicted_cpu_seconds;
  side.predicted_gpu_seconds += call.predicted_gpu_seconds;
  if (&side == &bucket.on_gpu) {
    gpu_seconds_ += call.totals.seconds;
    copying_seconds_ += call.stage_seconds.front() + call.stage_seconds.back();
  }
}

Advice::Verdict Advice::thresholds() const {
  constexpr double least_share = 0.02;
  std::vector<Assignment> settings;
  double most = 0;
  double saving = has_offloaded_ ? 0 : -cuda_start_seconds * static_cast<double>(processes_);
  for (std::size_t i = 0; i < routines_.size(); ++i) {
    const Choice choice = best_threshold(routines_[i]);
    if (choice.saving <= least_share * seconds_) continue;
    saving += choice.saving;
    const auto place =
        std::exchange(most, std::max(most, choice.saving)) < choice.saving ? 0 : settings.size();
    std::size_t added = 0;
    const auto advise = [&](const char* key, const std::string& value) {
      settings.insert(
          settings.begin() + static_cast<std::ptrdiff_t>(place + added++),
          {Routine::at(i).name(), key, value, fmt::format("predicted to save {:.3g} s", choice.saving)});
    };
    if (choice.threshold) advise("threshold", fmt::format("{:.0f}", *choice.threshold));
    if (!choice.threshold || had_mode_[i]) advise("mode", choice.threshold ? "\"auto\"" : "\"cpu\"");
  }
  if (settings.empty()) return {"# No other threshold is predicted to be faster.\n", {}};
  if (saving <= 0)
    return {fmt::format("# Offloading would save less than the {:.0f} s that CUDA takes to start.\n",
                        cuda_start_seconds),
            {}};
  return {
      "# A time that this run did not measure comes from the cost model; `blasoff tune` improves that.\n"
      "# A file may have each table only once. `blasoff report --apply` merges these into yours.\n",
      settings};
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
  const auto [comments, settings] = verdict();
  return with_values(comments, "the advice", settings);
}

}  // namespace blasoff::tools
