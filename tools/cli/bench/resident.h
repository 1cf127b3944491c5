// The ceilings: cuBLAS on data that is already on the device, the link, and packing.
#pragma once

#include "config/settings.h"
#include "lapack/problem.h"
#include "memory/allocator.h"

namespace blasoff::tools {

class Resident {
 public:
  explicit Resident(const Settings& settings);

  const cuda::DeviceInfo& info() const { return allocator_.context().info(); }

  /// Puts a call's operands on the device, with any workspace for this arithmetic, and returns the call on
  /// them.
  Call upload(const Call& call, Math math);
  /// By cuBLAS's own routine, in the arithmetic that `upload` was given.
  void run(const Call& on_device);
  void download(const View& on_device, const View& result);

  /// Makes a LAPACK call as a script that was rewritten for CuPy would: plain copies of whole matrices from
  /// pageable memory, cuSOLVER, and copies back into new arrays. Gives the seconds, which leave out storing
  /// the results. With `keeps_results`, the script would keep the results on the device for a further step,
  /// so their downloads are not timed either.
  double run_as_rewritten(const lapack::Problem& problem, Math math, bool keeps_results);
  std::string describe_solver() const { return allocator_.context().describe_solver(); }

  /// Bytes a second in each direction that is in use.
  double link_rate(bool up, bool down);

 private:
  /// Visits the stretches of a dense matrix that fit in staging.
  template <class Visitor>
  void through_staging(const View& host, const View& on_device, Visitor visit);

  /// Replaces the lease by one with this much device memory.
  std::byte* reserve(std::int64_t bytes, std::int64_t workspace_bytes = 0);
  cuda::StreamSet& streams() const { return lease_->streams(); }

  DeviceAllocator allocator_;
  cuda::Context::Current current_;
  std::unique_ptr<Lease> lease_;
  Math math_ = Math::native;
};

/// Bytes a second that this many threads pack from a large matrix into a ring.
double packing_rate(int threads);
/// Bytes a second of one thread's plain streaming copy, which is the most that it could pack.
double streaming_rate();

}  // namespace blasoff::tools
