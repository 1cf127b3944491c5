// A LAPACK call that goes whole to one device.
//
// Nothing is written to the program's memory until every step has given info = 0. After any later failure the
// inputs are put back, so the CPU can always be given the call as it came.
#pragma once

#include "execute/device_work.h"
#include "plan/recipe.h"

namespace blasoff {

class SolvedCall final : public DeviceWork {
 public:
  explicit SolvedCall(const lapack::Problem& problem) : problem_(problem) {}

  void consider(const OffloadOptions& options, std::span<const OpenGpu> gpus) override;
  FixedList<std::optional<MemoryNeed>> divide(const OffloadOptions& options,
                                              std::span<const DeviceBudget> devices, int shortages) override;
  void run(const DeviceRun& run) override;
  bool finish_on_cpu(const Outcome& /*outcome*/) override { return false; }

 private:
  /// Finds the memory that the call needs in its arithmetic. Throws if the device's budget is too small.
  void measure(const OffloadOptions& options, const OpenGpu& gpu);

  lapack::Problem problem_;  ///< With the vectors that `verify` needs, if the caller wants none.
  bool has_own_vectors_ = false;
  std::size_t place_ = 0;  ///< Of its device, among those that are open.
  Math math_ = Math::native;
  lapack::WorkspaceNeed workspace_;
  std::int64_t device_bytes_ = 0;
  std::int64_t chunk_bytes_ = 0;
};

}  // namespace blasoff
