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
    if (a.fresh) bytes_to_device += step.call.a.bytes();
    if (b.fresh) bytes_to_device += step.call.b.bytes();
    if (c.fresh && sweep && step.kind != TileStep::Kind::into_sum) bytes_to_device += step.call.c.bytes();
    if (step.last) bytes_to_host += step.call.output_bytes();
  });
}

}  // namespace blasoff
