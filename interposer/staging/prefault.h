// Takes the page faults of a freshly allocated result early, while the GPU is still computing it.
#pragma once

#include <atomic>

#include "blas/view.h"

namespace blasoff {

class Prefault {
 public:
  /// Offers the result's pages to `step`, if they look untouched. No byte's value changes.
  void start(const View& result);
  /// Withdraws the offer, and waits for the steps under way.
  void stop();

  bool has_work() const { return next_.load() < end_.load(); }
  /// Faults in the next few pages. Any thread may call this. False if there was nothing to do.
  bool step();

 private:
  std::atomic<std::uintptr_t> next_ = 0;
  std::atomic<std::uintptr_t> end_ = 0;
  std::atomic<int> stepping_ = 0;
};

}  // namespace blasoff
