#include "verdict.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "plan/cost.h"

namespace blasoff::tools {

namespace {

using Calls = RunFacts::Calls;

double total_seconds(const RunFacts& facts) {
  double seconds = facts.is_simulated ? facts.offloaded.predicted_cpu_seconds : facts.offloaded.seconds;
  for (const Calls& calls : facts.on_cpu) seconds += calls.seconds;
  return seconds;
}

std::string ceiling_on(double share, bool has_small_calls) {
  if (share > 0.99) return "The rest of the run sets next to no limit on what a GPU could gain.";
  return fmt::format("So no GPU could make this run more than {:.3g} times as fast{}.", 1 / (1 - share),
                     has_small_calls ? "" : " through those calls");
}

std::string gain_of(const RunFacts& facts) {
  if (facts.offloaded.count > 0 && !facts.is_simulated) {
    const double overlap = facts.covered_seconds / std::max(total_seconds(facts), 1e-9);
    const double saved = overlap * (facts.offloaded.predicted_cpu_seconds - facts.offloaded.seconds);
    return fmt::format(
        "With offload it was about {:.3g} times as fast as on the CPU alone, whose time is an estimate.",
        1 + saved / facts.run_seconds);
  }
  if (!facts.prediction) return "No call was offloaded, so nothing was gained.";
  return fmt::format("With {}, it is predicted to be {}.", facts.prediction->gpu,
                     range_of_gain(facts.prediction->low, facts.prediction->high));
}

std::string remedy_for(Reason reason, const Calls& calls, const RunFacts& facts) {
  const double saving = calls.seconds - calls.predicted_gpu_seconds;
  const bool pays = facts.prediction && facts.prediction->high > 1.1;
  if (is_absence(reason) && pays)
    return "The change most worth making is to give it a GPU; `blasoff doctor` says what is missing.";
  if (!facts.advice.empty()) return "The change most worth making is " + facts.advice + ".";
  if (reason == Reason::start_not_earned || is_absence(reason)) {
    // A run that offloaded in the end has paid for the start anyway.
    if (saving <= (facts.offloaded.count > 0 ? 0 : cuda_start_seconds))
      return fmt::format(
          "Change nothing: a GPU would save about {:.2g} s on those calls, and takes {:.0f} s to start. A "
          "longer or larger run is offloaded by itself.",
          std::max(saving, 0.0), cuda_start_seconds);
    return fmt::format(
        "The change most worth making is {}`--threshold {:.0f}`, which offloads those calls from the first.",
        is_absence(reason) ? "a GPU with " : "", calls.least_size);
  }
  const bool is_by_size = reason == Reason::below_threshold || reason == Reason::cpu_faster;
  if (is_by_size && saving > cuda_start_seconds && calls.predicted_gpu_seconds > 0)
    return "A GPU may be faster for some of them. The change most worth making is to run `blasoff tune`, and "
           "leave `threshold` at auto.";
  if (is_by_size) return "No setting will help: only larger calls would gain from a GPU.";
  if (reason == Reason::mode_cpu)
    return pays ? "The change most worth making is to leave `mode` at auto, on a machine with a GPU."
                : "Change nothing: offload is not predicted to pay.";
  if (reason == Reason::gpu_queued) return "The GPU was busy, so only another GPU would help.";
  if (reason == Reason::out_of_memory)
    return "The change most worth making is more GPU memory, or a larger `device_memory`.";
  if (reason == Reason::fork_foreseen)
    return "If no forked worker uses CUDA itself, the change most worth making is to set a `threshold`.";
  if (reason == Reason::forked)
    return "The change most worth making is to start workers by spawn, not by fork.";
  return is_failure(reason) ? "The change most worth making is to mend that; start with `blasoff doctor`."
                            : "No setting will offload those calls.";
}

std::vector<std::string> change_for(const RunFacts& facts, double share) {
  if (facts.is_simulated)
    return {"No advice is taken from simulated times: for that, run it on a real GPU, or with none."};
  if (share < 0.05 && facts.has_small_calls)
    return {"No setting of blasoff can gain much, since the time goes elsewhere."};
  if (share < 0.05) return {"The time goes elsewhere, or into small calls, which only --report FILE times."};
  const auto* most = std::ranges::max_element(facts.on_cpu, {}, &Calls::seconds);
  if (most->seconds < facts.offloaded.seconds) {
    if (!facts.advice.empty()) return {"The change most worth making is " + facts.advice + "."};
    if (facts.offloaded.predicted_cpu_seconds < facts.offloaded.seconds)
      return {
          "Offload does not seem to have paid. The change most worth making is a higher `threshold`, or "
          "auto."};
    if (facts.copying_seconds > 0.7 * facts.offloaded.seconds)
      return {
          "The GPU mostly waited for copying. The change most worth making is more cores for the process."};
    return {"Change nothing: most of that time was on the GPU."};
  }
  const auto reason = static_cast<Reason>(most - facts.on_cpu.begin());
  return {fmt::format("{:.0f}% of that time stayed on the CPU as {} ({}).",
                      100 * most->seconds / total_seconds(facts), name_of(reason), meaning_of(reason)),
          remedy_for(reason, *most, facts)};
}

}  // namespace

void RunFacts::Calls::add(const Calls& other) {
  count += other.count;
  seconds += other.seconds;
  predicted_cpu_seconds += other.predicted_cpu_seconds;
  predicted_gpu_seconds += other.predicted_gpu_seconds;
  least_size = std::min(least_size, other.least_size);
}

std::string range_of_gain(double low, double high) {
  const auto [least, most] = std::array{fmt::format("{:.2f}", low), fmt::format("{:.2f}", high)};
  if (least != most) return least + " to " + most + " times as fast";
  return least == "1.00" ? "no faster" : least + " times as fast";
}

std::vector<std::string> verdict_on(const RunFacts& facts) {
  const double share = facts.run_seconds > 0 ? std::min(1.0, facts.covered_seconds / facts.run_seconds) : 0;
  std::vector sentences{
      fmt::format("{}BLAS and LAPACK{} took {:.3g} s of the {:.3g} s run, which is {:.0f}%.",
                  facts.has_small_calls ? "" : "Large ", facts.has_small_calls ? "" : " calls",
                  facts.covered_seconds, facts.run_seconds, 100 * share)};
  if (facts.is_simulated)
    sentences.emplace_back(
        "SIMULATED: the device was cudasim, so its calls count at their estimated time on the CPU.");
  sentences.insert(sentences.end(), {ceiling_on(share, facts.has_small_calls), gain_of(facts)});
  std::ranges::move(change_for(facts, share), std::back_inserter(sentences));
  return sentences;
}

std::vector<std::string> why_no_call_was_seen() {
  return {
      "no level-3 BLAS call was seen. Likely reasons:",
      "  the program made none: matrix-vector work is level 2, and many languages multiply small matrices "
      "themselves",
      "  its BLAS is linked statically, or opened with dlmopen",
      "  it called only LAPACK routines that blasoff does not know, and OpenBLAS or MKL do their work inside",
      "  it is setuid, or cleared LD_PRELOAD for the process that does the work"};
}

}  // namespace blasoff::tools
