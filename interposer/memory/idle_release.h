// The thread that gives a device's memory back when no call has needed it for a while.
#pragma once

#include <atomic>
#include <functional>

#include "system/futex.h"

namespace blasoff {

/// Any thread may use it. Lives as long as the process.
class IdleRelease {
 public:
  /// `release` runs on a thread of its own, and must not throw.
  explicit IdleRelease(std::function<void()> release) : release_(std::move(release)) {}
  ~IdleRelease() = delete;

  /// To be called when an offload has ended. The first call starts the thread.
  void note_use();
  /// Has the thread release the memory at once. Freeing waits for the program's own kernels, so this gives up
  /// waiting after a second.
  void release_now();

 private:
  [[noreturn]] void watch();

  const std::function<void()> release_;
  std::atomic<bool> has_thread_ = false;
  std::atomic<bool> is_asleep_ = false;
  std::atomic<std::uint32_t> uses_ = 0;
  std::atomic<std::uint32_t> requests_ = 0;
  FutexWord wakes_ = 0;
  FutexWord served_requests_ = 0;
};

}  // namespace blasoff
