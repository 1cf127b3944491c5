#include "outlook.h"

namespace blasoff::tools {

void Outlook::count(const ReportedCall& call, const Replayed& replayed) {
  sum_.add(replayed);
  if (observer_) observer_(call, replayed);
}

// The outer call was decided first. If it is offloaded, those inside it are never made.
void Outlook::add(const ReportedCall& call, std::span<const ReportedCall> inner) {
  Replayed outer = replay_.replay(call, start_);
  // Inner calls that had no rows are counted elsewhere, as if they stayed, so their time is taken off here.
  double unlisted_inner_seconds = call.inner_seconds;
  for (const ReportedCall& each : inner) {
    unlisted_inner_seconds -= each.totals.seconds;
    if (outer.offloaded > 0) {
      count(each, {replay_.on_cpu(each).baseline_seconds});
    } else if (outer.waiting > 0) {
      count(each, replay_.on_cpu(each));
    } else {
      count(each, replay_.replay(each, start_));
    }
  }
  if (outer.offloaded > 0) outer.cpu_seconds -= unlisted_inner_seconds;
  count(call, outer);
}

double Outlook::seconds(double overlap, double gpu_factor) const {
  const double on_gpu = gpu_factor * sum_.gpu_seconds;
  const double overlapped = overlap * (sum_.cpu_seconds + on_gpu);
  // The CPU's part may be below 0, by the small inner calls that an offload takes away.
  const double least = on_gpu + std::min(0.0, overlap * sum_.cpu_seconds);
  return std::max(overlapped, least) + gpu_factor * sum_.start_seconds;
}

}  // namespace blasoff::tools
