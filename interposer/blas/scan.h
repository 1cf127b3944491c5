// What can be learnt about a matrix's numbers while they are being copied, and so are in the cache.
#pragma once

#include <atomic>

#include "base/routine.h"
#include "blas/view.h"

namespace blasoff {

/// Several threads may add to one scan at once.
struct Scan {
  /// About the largest real or imaginary part, and 0 only if all are 0. NaN counts as infinite.
  std::atomic<double> largest = 0;
  bool sums_squares = false;
  std::atomic<double> sum_of_squares = 0;

  void add(Precision precision, const std::byte* numbers, std::int64_t bytes);
  /// Adds the elements that the view refers to.
  void add(Precision precision, const View& matrix);
};

}  // namespace blasoff
