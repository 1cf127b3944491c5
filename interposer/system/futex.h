// Sleeping until a word changes, for a limited time, which std::atomic's wait cannot.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>

namespace blasoff {

using FutexWord = std::atomic<std::uint32_t>;

/// Sleeps while `word` holds `value`, for at most `limit`. It may also return for no reason.
inline void sleep_while(const FutexWord& word, std::uint32_t value,
                        std::chrono::nanoseconds limit = std::chrono::hours(1)) {
  constexpr long second = 1'000'000'000;
  const timespec timeout{limit.count() / second, limit.count() % second};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, &timeout);
}

inline void wake_all(const FutexWord& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace blasoff
