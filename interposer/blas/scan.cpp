#include "blas/scan.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace blasoff {
namespace {

/// About the largest magnitude. Only the upper 32 bits of each number are compared, which integer vectors do
/// quickly.
template <class Real>
double largest_in(const std::byte* numbers, std::size_t count) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  constexpr int shift = 8 * sizeof(Real) - 32;
  std::int32_t most = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, numbers + i * sizeof bits, sizeof bits);
    most = std::max(most, static_cast<std::int32_t>(bits >> shift & 0x7fffffff));
  }
  const auto value = std::bit_cast<Real>(static_cast<Bits>(most) << shift);
  if (std::isnan(value)) return std::numeric_limits<double>::infinity();
  if (value > 0) return value;

  // The smallest subnormal doubles have only zeros in their upper bits.
  Bits any = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, numbers + i * sizeof bits, sizeof bits);
    any |= bits << 1;
  }
  return any != 0 ? std::numeric_limits<Real>::denorm_min() : 0;
}

/// The squares are summed in short runs, because one long sum of equal terms drifts by its rounding.
template <class Real>
double sum_of_squares_in(const std::byte* numbers, std::size_t count) {
  constexpr std::size_t lanes = 8;
  constexpr std::size_t run = 64 * lanes;
  const auto square_at = [&](std::size_t i) {
    Real value = 0;
    std::memcpy(&value, numbers + i * sizeof value, sizeof value);
    return static_cast<double>(value) * value;
  };
  double total = 0;
  for (std::size_t first = 0; first < count; first += run) {
    const std::size_t end = std::min(count, first + run);
    std::array<double, lanes> sums{};
    std::size_t i = first;
    for (; i + lanes <= end; i += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += square_at(i + lane);
    }
    for (; i < end; ++i) sums[0] += square_at(i);
    total += std::accumulate(sums.begin(), sums.end(), 0.0);
  }
  return total;
}

template <class Real>
void add_numbers(Scan& scan, const std::byte* numbers, std::int64_t bytes) {
  const std::size_t count = bytes / sizeof(Real);
  const double found = largest_in<Real>(numbers, count);
  double seen = scan.largest;
  while (seen < found && !scan.largest.compare_exchange_weak(seen, found)) {
  }
  if (scan.sums_squares) scan.sum_of_squares += sum_of_squares_in<Real>(numbers, count);
}

}  // namespace

void Scan::add(Precision precision, const std::byte* numbers, std::int64_t bytes) {
  if (is_double(precision)) {
    add_numbers<double>(*this, numbers, bytes);
  } else {
    add_numbers<float>(*this, numbers, bytes);
  }
}

void Scan::add(Precision precision, const View& matrix) {
  for (std::int64_t col = 0; col < matrix.cols; ++col) {
    const Range rows = matrix.rows_in({col, 1});
    add(precision, matrix.at(rows.first, col), rows.size * matrix.element_bytes);
  }
}

}  // namespace blasoff
