#include "plan/dry_run.h"

#include <bit>
#include <stdexcept>

#include "plan/tile_cache.h"

namespace blasoff {

Call at_imaginary_addresses(Call call) {
  std::uintptr_t next = 4096;
  for (View* view : {&call.a, &call.b, &call.c}) {
    if (view->bytes() > 0x1p58) throw std::runtime_error("these matrices would not fit in any memory");
    view->data = std::bit_cast<std::byte*>(next);
    next += view->pitch_bytes() * view->all_cols();
  }
  return call;
}

void DryRun::add(const Call& call, const Plan& plan) {
  const bool sweep = is_sweep(call.routine.family);
  TileCache cache(plan.slots, sweep);
  for_each_step(call, plan, [&](const TileStep& step) {
    const auto [a, b, c, first] = cache.place(step);
    ++steps;
    flops += step.call.flops();
    bytes_to_device += (a.fresh ? step.call.a.bytes() : 0) + (b.fresh ? step.call.b.bytes() : 0) +
                       (c.fresh && sweep && step.kind != TileStep::Kind::into_sum ? step.call.c.bytes() : 0);
    bytes_to_host += step.last ? step.call.output_bytes() : 0;
  });
}

}  // namespace blasoff
