// How a call is cut into tiles, and how they are stored on the device.
#pragma once

#include <optional>

#include "blas/call.h"

namespace blasoff {

/// An extent cut into pieces of one length, and a shorter last one.
struct Axis {
  std::int64_t extent = 0;
  std::int64_t edge = 1;
  bool in_two = false;  ///< The second piece is the last, however long.

  std::int64_t count() const { return in_two ? 2 : ceil_div(extent, edge); }
  Range operator[](std::int64_t i) const {
    return {i * edge, in_two && i == 1 ? extent - edge : std::min(edge, extent - i * edge)};
  }
};

struct Tiling {
  Axis m;
  Axis n;
  Axis k;
  Axis layers{1, 1};
  std::int64_t slot_bytes = 0;    ///< Device memory that holds any one tile.
  std::int64_t output_bytes = 0;  ///< The same for a tile of the result.
  std::int64_t tile_count = 0;    ///< Of all operands and sums: with this many slots nothing is evicted.
  /// A result tile that is too large to stage whole is downloaded and committed in pieces: this many down,
  /// and this many across.
  std::int64_t row_pieces = 1;
  std::int64_t col_pieces = 1;
};

/// Some of a tiling's result tiles, by index.
struct Region {
  Range rows;
  Range cols;
  Range layers;

  static Region all_of(const Tiling& t) {
    return {{0, t.m.count()}, {0, t.n.count()}, {0, t.layers.count()}};
  }
};

/// A step needs its three operands on the device at once.
inline constexpr std::int64_t least_slots = 3;
/// Enough of a sweep's panels to keep the compute streams busy.
inline constexpr std::int64_t most_panels_together = 4;
/// Smaller tiles than this are not chosen while there is memory.
inline constexpr double least_automatic_tile_bytes = 2 << 20;
/// Slots wanted so that uploads and downloads can run beside the step that is computing.
inline constexpr std::int64_t slots_for_overlap = 8;
/// No more than this is staged at once, which bounds the pinned memory. Only tiles that are emulated are
/// larger.
inline constexpr std::int64_t most_tile_bytes = 64L << 20;

/// Tiles of this edge, and smaller ones at the ends.
Tiling cut_exactly(const Call& call, std::int64_t edge);
/// Tiles of about equal size, with at most this edge.
Tiling cut_evenly(const Call& call, std::int64_t edge);

/// The memory for this many slots, or for as many as the tiling can use.
std::int64_t bytes_for_slots(const Tiling& tiling, std::int64_t slots);

/// Sets the pieces, so that none is larger than `most_bytes` if the edges allow that.
void cut_into_pieces(const Call& call, std::int64_t most_bytes, Tiling& tiling);
/// The tiling whose result tiles are the pieces of this one's.
Tiling tiling_of_pieces(const Call& call, const Tiling& tiling);

/// Tiles of the given edge, or of an automatic edge, made smaller if `memory_bytes` would hold too few.
Tiling choose_tiling(const Call& call, std::optional<std::int64_t> edge, std::int64_t memory_bytes);

}  // namespace blasoff
