#pragma once

#include <cstdint>

namespace blasoff {

/// What one call asks of one device.
struct MemoryNeed {
  /// Device memory comes in whole units. With fewer than it wants, a call is slower but gives the same bits.
  std::int64_t unit_bytes = 1;
  std::int64_t least_units = 0;
  std::int64_t wanted_units = 0;

  /// Pinned memory, for two rings.
  std::int64_t upload_bytes = 0;
  std::int64_t download_bytes = 0;

  /// Device memory beside the units, for cuBLAS to emulate in. The call cannot do with less.
  std::int64_t workspace_bytes = 0;

  std::int64_t device_bytes(std::int64_t units) const { return workspace_bytes + units * unit_bytes; }
  /// How many units fit in this much device memory, beside the workspace. Negative if the workspace does not
  /// fit.
  std::int64_t units_in(std::int64_t bytes) const {
    return bytes < workspace_bytes ? -1 : (bytes - workspace_bytes) / unit_bytes;
  }
  std::int64_t pinned_bytes() const { return upload_bytes + download_bytes; }
};

/// Blocks of a ring are whole cache lines, so that no two threads write the same line.
inline constexpr std::int64_t staging_alignment = 128;

}  // namespace blasoff
