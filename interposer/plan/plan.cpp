#include "plan/plan.h"

#include "plan/product.h"
#include "plan/sweep.h"

namespace blasoff {

Plan make_plan(const Call& call, const Tiling& tiling, const Region& region, std::int64_t memory_bytes,
               const Load& load) {
  // Each slot costs some host memory for its bookkeeping.
  constexpr std::int64_t most_slots = 1 << 18;
  Plan plan{tiling, region, std::min({tiling.tile_count, memory_bytes / tiling.slot_bytes, most_slots})};
  if (is_sweep(call.routine.family)) {
    order_sweep(call, plan);
  } else {
    order_product(call, load, plan);
  }
  return plan;
}

void for_each_step(const Call& call, const Plan& plan, const StepVisitor& visit) {
  // A result that the program keeps on the device has no slots for sums.
  if (is_sweep(call.routine.family) && !call.c.on_device()) return for_each_sweep_step(call, plan, visit);
  for_each_step_in_place(call, plan, visit);
}

void for_each_piece(const Call& call, const Tiling& tiling, const TileStep& step,
                    const std::function<void(const Elements&)>& visit) {
  const Tiling pieces = tiling_of_pieces(call, tiling);
  const Elements& tile = step.result;
  const Axis rows{tile.rows.size, pieces.m.edge};
  const Axis cols{tile.cols.size, pieces.n.edge};
  for (std::int64_t j = 0; j < cols.count(); ++j) {
    for (std::int64_t i = 0; i < rows.count(); ++i) {
      if (step.call.c.refers_to(i, j))
        visit({rows[i].after(tile.rows.first), cols[j].after(tile.cols.first), tile.layers});
    }
  }
}

Plan plan_of_pieces(const Call& call, const Plan& plan) {
  const auto finer = [](Range tiles, std::int64_t pieces, const Axis& axis) {
    return Range{tiles.first * pieces, std::min(tiles.size * pieces, axis.count() - tiles.first * pieces)};
  };
  const Tiling tiling = tiling_of_pieces(call, plan.tiling);
  return {tiling,
          {finer(plan.region.rows, plan.tiling.row_pieces, tiling.m),
           finer(plan.region.cols, plan.tiling.col_pieces, tiling.n), plan.region.layers}};
}

void for_each_step_in_place(const Call& call, const Plan& plan, const StepVisitor& visit) {
  if (is_sweep(call.routine.family)) return for_each_sweep_step_in_place(call, plan, visit);
  for (std::int64_t i = plan.region.layers.first; i < plan.region.layers.end(); ++i) {
    for_each_product_step(call, plan.tiling.layers[i], plan, visit);
  }
}

}  // namespace blasoff
