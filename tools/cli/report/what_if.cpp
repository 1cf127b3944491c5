#include "what_if.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

namespace blasoff::tools {

void WhatIf::count(const ReportedCall& call, const Replayed& replayed, Process& process) {
  for (Totals* totals : {&process.totals, &routines_[call.routine.index()]}) {
    totals->calls += call.totals.calls;
    totals->recorded_seconds += call.totals.seconds;
    totals->replayed.add(replayed);
  }
}

void WhatIf::replay_inner(std::vector<ReportedCall>& calls, Process& process) {
  for (const ReportedCall& call : calls) count(call, replay_.replay(call, process.ledger), process);
  calls.clear();
}

void WhatIf::add(const ReportedCall& call) {
  constexpr std::size_t most_kept = 20'000;
  Process& process = processes_[call.process->number];
  is_simulated_ = is_simulated_ || call.is_simulated;
  if (call.is_unlisted) {
    has_unlisted_ = true;
    process.unlisted_seconds += call.is_inside ? 0 : call.totals.seconds;
    return count(call, replay_.replay(call, process.ledger), process);
  }
  process.has_threads =
      process.has_threads || std::exchange(process.thread, call.thread).value_or(call.thread) != call.thread;
  if (call.is_inside) {
    std::vector<ReportedCall>& inner = process.inner[call.thread];
    if (inner.size() == most_kept) replay_inner(inner, process);
    return inner.push_back(call);
  }
  process.coverage.add(call.start, call.start + call.totals.seconds + call.inner_seconds);
  // The outer call was decided first. If it is offloaded, those inside it are never made.
  Replayed replayed = replay_.replay(call, process.ledger);
  auto inner = process.inner.extract(call.thread);
  if (replayed.offloaded > 0) replayed.cpu_seconds -= call.inner_seconds;
  if (inner && replayed.offloaded > 0) {
    for (const ReportedCall& each : inner.mapped()) {
      StartLedger apart;
      count(each, {replay_.replay(each, apart).baseline_seconds}, process);
      replayed.cpu_seconds += each.totals.seconds;
    }
  } else if (inner) {
    replay_inner(inner.mapped(), process);
  }
  count(call, replayed, process);
}

void WhatIf::end(const ReportedProcess& reported) {
  Process& process = processes_[reported.number];
  for (auto& [thread, calls] : process.inner) replay_inner(calls, process);
  const auto [calls, recorded, replayed] = process.totals;
  // Threads that are in calls at once share the time that they gain, and share one GPU.
  const double overlap =
      process.has_threads && recorded > 0
          ? std::min(1.0, (process.coverage.seconds() + process.unlisted_seconds) / recorded)
          : 1;
  has_threads_ = has_threads_ || overlap < 0.95;
  const double outside = std::max(0.0, reported.elapsed_seconds - overlap * recorded);
  covered_seconds_ += overlap * replayed.baseline_seconds;
  baseline_run_ += outside + overlap * replayed.baseline_seconds;
  for (std::size_t i = 0; const double factor : {1.0, cautious_factor, hopeful_factor}) {
    const double on_gpu = factor * replayed.gpu_seconds;
    predicted_run_[i++] += outside + std::max(overlap * (replayed.cpu_seconds + on_gpu), on_gpu) +
                           factor * replayed.start_seconds;
  }
  processes_.erase(reported.number);
}

void WhatIf::describe(RunFacts& facts) const {
  facts.run_seconds = baseline_run_;
  facts.covered_seconds = covered_seconds_;
  facts.is_simulated = is_simulated_;
  facts.prediction = {"a GPU like the " + replay_.scenario().gpu.name, speedup(1), speedup(2)};
}

Json WhatIf::result() const {
  std::map<std::string, Totals> by_name;
  Totals all;
  for (std::size_t i = 0; i < routines_.size(); ++i) {
    if (routines_[i].calls > 0) by_name[Routine::at(i).name()] = routines_[i];
    all.recorded_seconds += routines_[i].recorded_seconds;
    all.replayed.add(routines_[i].replayed);
  }
  Json rows = Json::array();
  for (const auto& [name, totals] : by_name) {
    rows.push_back({{"name", name},
                    {"calls", totals.calls},
                    {"offloaded", totals.replayed.offloaded},
                    {"emulated", totals.replayed.emulated},
                    {"recorded_seconds", totals.recorded_seconds},
                    {"predicted_seconds", totals.replayed.cpu_seconds + totals.replayed.gpu_seconds},
                    {"baseline_seconds", totals.replayed.baseline_seconds}});
  }
  const Config& config = replay_.scenario().config;
  const bool has_rates = std::ranges::any_of(config.assignments, [](const Assignment& each) {
    return each.key == "gpu_rate" || each.key == "link_rate";
  });
  std::vector<std::string> assumptions{
      has_rates ? "The GPU and its link have the rates that were tuned or configured."
                : "The GPU has the rates that fit published timings, and each core feeds its link at 5 GB/s.",
      fmt::format("The range allows for the GPU taking {} to {} times as long as that, which is a guess.",
                  hopeful_factor, cautious_factor),
      fmt::format("Starting CUDA takes {} s in each process, and cuSOLVER {} s more. Each process has a GPU "
                  "to itself.",
                  cuda_start_seconds, solver_start_seconds),
      "The rest of the run, and each call that stays on the CPU, takes as long as it did."};
  if (all.replayed.emulated > 0) {
    assumptions.push_back(
        fmt::format("{} calls emulate double precision on the tensor cores, with cuBLAS {}.",
                    all.replayed.emulated, replay_.scenario().gpu.model.cublas.text()));
  }
  if (is_simulated_)
    assumptions.emplace_back("The run was SIMULATED, so it is compared with the CPU's estimated times.");
  if (has_threads_)
    assumptions.emplace_back("Threads overlap their calls as they did, and wait for the GPU.");
  if (has_unlisted_)
    assumptions.emplace_back(
        "Small calls that had no rows come last, and calls of about one shape count as alike.");
  return {{"prediction", true},
          {"gpu", replay_.scenario().gpu.name},
          {"by_routine", rows},
          {"start_not_earned", all.replayed.waiting},
          {"start_seconds", all.replayed.start_seconds},
          {"recorded_seconds", all.recorded_seconds},
          {"baseline_seconds", all.replayed.baseline_seconds},
          {"predicted_seconds", all.replayed.seconds()},
          {"predicted_run_seconds", predicted_run_[0]},
          {"run_speedup", speedup(0)},
          {"run_speedup_low", speedup(1)},
          {"run_speedup_high", speedup(2)},
          {"simulated", is_simulated_},
          {"assumptions", assumptions}};
}

}  // namespace blasoff::tools
