// How a matrix is cut into strips of columns on its way across the link.
#pragma once

#include <algorithm>
#include <thread>

#include "execute/device_work.h"
#include "plan/tiling.h"

namespace blasoff {

inline std::int64_t staged_pitch(const View& tile) {
  return device_ld(tile.rows, tile.element_bytes) * tile.element_bytes;
}

/// A triangle travels as a staircase of narrow strips.
inline Axis strips_of(const View& tile, std::int64_t most_bytes) {
  constexpr std::int64_t stairs = 16;
  const std::int64_t cols = std::max<std::int64_t>(1, most_bytes / staged_pitch(tile));
  return {tile.all_cols(),
          tile.part == Part::full ? cols : std::min(cols, std::max(stairs, ceil_div(tile.cols, stairs)))};
}

/// `host` is row 0 of the first of `cols`.
inline cuda::Transfer transfer_of(const View& on_device, Range cols, std::byte* host,
                                  std::int64_t host_pitch) {
  const Range rows = on_device.rows_in(cols);
  return {host + rows.first * on_device.element_bytes, host_pitch,
          on_device.at(rows.first, cols.first),        on_device.pitch_bytes(),
          rows.size * on_device.element_bytes,         cols.size};
}

/// Staging has the layout that the view would have alone on the device. So a rectangle that is not part of a
/// taller matrix moves as one contiguous block, padding included.
inline cuda::Transfer staged_transfer(const View& on_device, Range cols, std::byte* staged) {
  const std::int64_t pitch = staged_pitch(on_device);
  cuda::Transfer transfer = transfer_of(on_device, cols, staged, pitch);
  if (on_device.part == Part::full && on_device.pitch_bytes() == pitch) transfer.width = pitch;
  return transfer;
}

/// Adds the transfer to `count`, and gives the seconds that it should take.
inline double counted(const DeviceRun& run, const cuda::Transfer& transfer, std::int64_t& count) {
  count += transfer.width * transfer.height;
  return static_cast<double>(transfer.width * transfer.height) / run.options.rates.link;
}

template <class Items>
void finish_jobs(CopyPool::Client& pool, const Items& items) {
  for (const auto& item : items) {
    while (!item.job.done()) {
      if (!pool.help()) std::this_thread::yield();
    }
  }
}

}  // namespace blasoff
