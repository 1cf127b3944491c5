#include "plan/tiling.h"

namespace blasoff {
namespace {

/// cuBLAS's kernels work on blocks that divide this.
constexpr std::int64_t kernel_block = 128;

/// Equal pieces of at most `edge`, so that no sliver is left at the end.
Axis balanced(std::int64_t extent, std::int64_t edge) {
  const std::int64_t even = ceil_div(extent, ceil_div(extent, edge));
  return {extent, std::min({extent, edge, round_up(even, kernel_block)})};
}

Axis exact(std::int64_t extent, std::int64_t edge) { return {extent, std::min(extent, edge)}; }

Tiling cut(const Call& call, std::int64_t edge, Axis (*axis)(std::int64_t, std::int64_t)) {
  Tiling tiling{axis(call.m, edge), axis(call.n, edge), axis(call.k, edge)};
  // Small matrices of a batch go together, as many as would fill a square of that edge.
  const auto [m, n, k] = std::array{tiling.m.edge, tiling.n.edge, tiling.k.edge};
  tiling.layers =
      exact(call.batch(), std::max<std::int64_t>(1, edge * edge / std::max({m * n, m * k, k * n})));
  Call tile = call;
  tile.m = tiling.m.edge;
  tile.n = tiling.n.edge;
  tile.k = tiling.k.edge;
  tile.derive_shapes();
  for (const auto operand : {&Call::a, &Call::b, &Call::c}) {
    const View& whole = call.*operand;
    const View& piece = tile.*operand;
    if (whole.empty() || whole.on_device()) continue;
    const std::int64_t bytes =
        device_ld(piece.rows, piece.element_bytes) * piece.cols * tiling.layers.edge * piece.element_bytes;
    const std::int64_t aligned = round_up(bytes, bytes < 4096 ? 16 : 256);
    tiling.slot_bytes = std::max(tiling.slot_bytes, aligned);
    if (operand == &Call::c) tiling.output_bytes = aligned;
    const std::int64_t down = ceil_div(whole.rows, piece.rows);
    tiling.tile_count +=
        tiling.layers.count() *
        (whole.part == Part::full ? down * ceil_div(whole.cols, piece.cols) : down * (down + 1) / 2);
  }
  if (is_sweep(call.routine.family) && !call.c.on_device() && tiling.k.count() > 1) {
    const std::int64_t panels = (call.side == Side::left ? tiling.n : tiling.m).count();
    tiling.tile_count += (tiling.k.count() - 1) * std::min(panels, tiling.k.count()) + most_panels_together;
  }
  return tiling;
}

/// Small tiles fill and drain the pipeline sooner; large ones suit cuBLAS and cost fewer driver calls.
std::int64_t automatic_edge(const Call& call) {
  constexpr double tiles_wanted = 96;
  // Below this size, short columns and driver calls cost more than half as many tiles do.
  constexpr double ample_bytes = 8 << 20;
  constexpr double most_bytes = 32 << 20;
  const double traffic = call.input_bytes() + call.output_bytes();
  const double share = traffic / tiles_wanted;
  const auto target = static_cast<std::int64_t>(
      std::clamp(std::max(share, std::min(2 * share, ample_bytes)), least_automatic_tile_bytes, most_bytes));
  const std::int64_t longest = call.batch() > 1 ? most_tile_bytes : std::max({call.m, call.n, call.k});
  std::int64_t edge = kernel_block;
  while (edge < longest && cut(call, 2 * edge, exact).slot_bytes <= target) edge *= 2;
  return edge;
}

}  // namespace

Tiling cut_exactly(const Call& call, std::int64_t edge) {
  // A tile that must be staged in pieces needs an edge that the pieces divide.
  const bool is_large = edge * edge * call.c.element_bytes > most_tile_bytes;
  return cut(call, is_large ? edge / kernel_block * kernel_block : edge, exact);
}

Tiling cut_evenly(const Call& call, std::int64_t edge) { return cut(call, edge, balanced); }

std::int64_t bytes_for_slots(const Tiling& tiling, std::int64_t slots) {
  return tiling.slot_bytes * std::min(slots, std::max(least_slots, tiling.tile_count));
}

void cut_into_pieces(const Call& call, std::int64_t most_bytes, Tiling& tiling) {
  const auto divides = [](const Axis& axis, std::int64_t pieces) {
    return axis.count() == 1 || axis.edge % pieces == 0;
  };
  // The lines of a sweep depend on one another, so only its panels are cut.
  const bool cuts_rows = !is_sweep(call.routine.family) || call.side == Side::right;
  const bool cuts_cols = !is_sweep(call.routine.family) || call.side == Side::left;
  const std::int64_t whole_bytes = tiling.output_bytes;
  for (std::int64_t pieces = 2; pieces <= kernel_block && tiling.layers.edge == 1; pieces *= 2) {
    const bool is_even =
        (!cuts_rows || divides(tiling.m, pieces)) && (!cuts_cols || divides(tiling.n, pieces));
    if (tiling.output_bytes <= most_bytes || !is_even) break;
    tiling.row_pieces = cuts_rows ? pieces : 1;
    tiling.col_pieces = cuts_cols ? pieces : 1;
    const std::int64_t size = call.c.element_bytes;
    const std::int64_t piece_rows = device_ld(ceil_div(tiling.m.edge, tiling.row_pieces), size);
    tiling.output_bytes =
        std::min(whole_bytes, piece_rows * ceil_div(tiling.n.edge, tiling.col_pieces) * size);
  }
}

Tiling tiling_of_pieces(const Call& call, const Tiling& tiling) {
  Tiling pieces{tiling.m, tiling.n, tiling.k, tiling.layers};
  pieces.m.edge = ceil_div(tiling.m.edge, tiling.row_pieces);
  pieces.n.edge = ceil_div(tiling.n.edge, tiling.col_pieces);
  // The blocks of a square A are cut as the lines of the result that they meet.
  if (has_side(call.routine.family)) pieces.k = call.side == Side::left ? pieces.m : pieces.n;
  return pieces;
}

Tiling choose_tiling(const Call& call, std::optional<std::int64_t> edge, std::int64_t memory_bytes) {
  const auto axis = edge ? exact : balanced;
  const std::int64_t slots = edge ? least_slots : slots_for_overlap;
  std::int64_t trial = edge ? std::min(*edge, most_tile_bytes) : automatic_edge(call);
  while (true) {
    const Tiling tiling = cut(call, trial, axis);
    const bool fits = tiling.slot_bytes <= most_tile_bytes && bytes_for_slots(tiling, slots) <= memory_bytes;
    if (fits || trial == 1) return tiling;
    trial = (trial + 1) / 2;
  }
}

}  // namespace blasoff
