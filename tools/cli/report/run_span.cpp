#include "run_span.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

namespace blasoff::tools {
namespace {

/// Each moment is divided among the processes that are alive, in proportion to how much of their time is in
/// calls. So a process that only waits for the others counts for next to nothing.
void weigh_peers(std::span<const Lifetime> processes, const std::vector<std::size_t>& peers,
                 std::vector<double>& weights) {
  const auto density = [](const Lifetime& each) {
    return std::clamp(each.seconds_in_calls / each.seconds, 1e-4, 1.0);
  };
  struct Moment {
    double change_of_density = 0;
    int change_of_count = 0;
    double integral = 0;  ///< Of 1 over the sum of the densities, up to this moment.
  };
  std::map<double, Moment> moments;
  for (const std::size_t i : peers) {
    const Lifetime& each = processes[i];
    for (const auto& [time, sign] : {std::pair{each.start_time, 1}, {each.start_time + each.seconds, -1}}) {
      moments[time].change_of_density += sign * density(each);
      moments[time].change_of_count += sign;
    }
  }
  double integral = 0;
  double sum = 0;
  double last_time = 0;
  int alive = 0;
  for (auto& [time, moment] : moments) {
    if (alive > 0) integral += (time - last_time) / sum;
    moment.integral = integral;
    alive += moment.change_of_count;
    sum = alive > 0 ? sum + moment.change_of_density : 0;
    last_time = time;
  }
  for (const std::size_t i : peers) {
    const Lifetime& each = processes[i];
    const double end = each.start_time + each.seconds;
    if (end == each.start_time) continue;
    const double own = moments[end].integral - moments[each.start_time].integral;
    weights[i] = density(each) * own / (end - each.start_time);
  }
}

}  // namespace

double union_seconds(std::vector<Lifetime> lifetimes) {
  std::ranges::sort(lifetimes, {}, &Lifetime::start_time);
  double seconds = 0;
  double counted_until = std::numeric_limits<double>::lowest();
  for (const Lifetime& each : lifetimes) {
    seconds += std::max(0.0, each.seconds - std::max(0.0, counted_until - each.start_time));
    counted_until = std::max(counted_until, each.start_time + each.seconds);
  }
  return seconds;
}

// A parent is taken to wait while its workers compute, so its calls and theirs add up.
std::vector<double> weights_in_run(std::span<const Lifetime> processes) {
  std::set<std::int64_t> pids;
  for (const Lifetime& each : processes) pids.insert(each.pid);
  std::vector<std::size_t> workers;
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < processes.size(); ++i) {
    if (!(processes[i].seconds > 0)) continue;
    const bool is_worker = processes[i].parent != 0 && pids.contains(processes[i].parent);
    (is_worker ? workers : others).push_back(i);
  }
  std::vector<double> weights(processes.size(), 1);
  weigh_peers(processes, workers, weights);
  weigh_peers(processes, others, weights);
  return weights;
}

}  // namespace blasoff::tools
