#include "blas/view.h"

namespace blasoff {

bool overlaps(const View& x, const View& y) {
  if (x.empty() || y.empty()) return false;
  const bool x_first = std::less<>{}(x.data, y.data);
  const View& low = x_first ? x : y;
  const View& high = x_first ? y : x;
  if (!std::less<>{}(high.data, low.end())) return false;
  const std::int64_t pitch = low.pitch_bytes();
  if (pitch != high.pitch_bytes() || x.layer_stride != 0 || y.layer_stride != 0) return true;

  // Each column of `high` starts this far into a column of `low`, and may run on into the next.
  const std::int64_t start = (high.data - low.data) % pitch;
  return start < low.rows * low.element_bytes || start + high.rows * high.element_bytes > pitch;
}

std::int64_t device_ld(std::int64_t rows, std::int64_t element_bytes) {
  constexpr std::int64_t line_bytes = 128;
  const std::int64_t bytes = rows * element_bytes;
  if (bytes >= 16 * line_bytes) return round_up(bytes, line_bytes) / element_bytes;
  return bytes >= 2 * line_bytes ? round_up(bytes, 16) / element_bytes : rows;
}

}  // namespace blasoff
