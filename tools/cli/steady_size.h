// Choosing the size at which to time a routine.
#pragma once

#include <cstdint>

namespace blasoff::tools {

struct TimedSize {
  std::int64_t size = 0;
  double seconds = 0;
};

/// Grows a problem whose work is the cube of its size, until its rate stops rising or it takes too long.
/// LAPACK on many cores takes tens of milliseconds long before it nears its full rate, so a time that is long
/// enough to measure is not enough.
template <class Time>
TimedSize time_at_steady_size(Time seconds_at) {
  constexpr double least_seconds = 0.02;
  constexpr double most_seconds = 0.4;
  constexpr std::int64_t most_size = 8192;
  double last_rate = 0;
  for (std::int64_t size = 128;; size += size / 2) {
    const double seconds = seconds_at(size);
    const double rate = static_cast<double>(size * size * size) / seconds;
    const bool is_steady = seconds > least_seconds && rate < 1.15 * last_rate;
    if (is_steady || seconds > most_seconds || size + size / 2 > most_size) return {size, seconds};
    last_rate = rate;
  }
}

}  // namespace blasoff::tools
