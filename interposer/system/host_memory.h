// Taking host memory without getting the job killed.
//
// Linux grants an allocation that it cannot back, and kills the process when the pages are touched. So a
// large one is first held against what the cgroup and the machine have left.
#pragma once

#include <cstdint>

namespace blasoff {

/// Counts host memory that a call is about to touch, so that calls on other threads do not count on it too.
class HostMemoryClaim {
 public:
  /// Throws `std::bad_alloc` if that much is not to spare.
  explicit HostMemoryClaim(std::int64_t bytes);
  ~HostMemoryClaim() { settle(); }
  HostMemoryClaim(const HostMemoryClaim&) = delete;
  HostMemoryClaim& operator=(const HostMemoryClaim&) = delete;

  /// The pages have been touched, so the kernel's own figures count them now.
  void settle();

 private:
  std::int64_t bytes_ = 0;
};

}  // namespace blasoff
