#include "blas/workarounds.h"

#include "hardware/known_faults.h"

namespace blasoff {
namespace {

using Visit = std::function<void(const Call&)>;

/// A trmm of one row, from the right. Each element of the row is scaled by a trmm from the left, and then
/// gets its other terms from a gemm.
void for_each_element_of_trmm(const Call& call, const Visit& visit) {
  for (std::int64_t step = 0; step < call.n; ++step) {
    const std::int64_t j = call.sweeps_upward() ? step : call.n - 1 - step;
    const View element = call.c.block({0, 1}, {j, 1});
    Call scaling = call;
    scaling.side = Side::left;
    scaling.n = 1;
    scaling.k = 1;
    scaling.a = call.a.diagonal_block({j, 1});
    scaling.c = element;
    visit(scaling);
    const Range others = call.sweeps_upward() ? Range{j + 1, call.n - j - 1} : Range{0, j};
    if (others.size == 0) continue;
    visit(gemm_of(call, call.alpha, Op::none, call.c.block({0, 1}, others), call.op_a,
                  op_block(call.a, call.op_a, others, {j, 1}), 1, element));
  }
}

constexpr std::int64_t longest_sound_extent = 3'000'000;

void for_each_short_gemm(const Call& call, const Visit& visit) {
  const auto piece_at = [](std::int64_t first, std::int64_t extent) {
    return Range{first, std::min(longest_sound_extent, extent - first)};
  };
  for (Range rows = piece_at(0, call.m); rows.size > 0; rows = piece_at(rows.end(), call.m)) {
    for (Range cols = piece_at(0, call.n); cols.size > 0; cols = piece_at(cols.end(), call.n)) {
      for (Range depth = piece_at(0, call.k); depth.size > 0; depth = piece_at(depth.end(), call.k)) {
        visit(gemm_of(call, call.alpha, call.op_a, op_block(call.a, call.op_a, rows, depth), call.op_b,
                      op_block(call.b, call.op_b, depth, cols), depth.first == 0 ? call.beta : 1,
                      call.c.block(rows, cols)));
      }
    }
  }
}

}  // namespace

void for_each_sound_kernel(const Call& call, Version cublas, int capability, const Visit& visit) {
  const auto has_fault = [&](Hazard hazard) { return known_fault(hazard, cublas, capability) != nullptr; };
  const bool is_gemm = call.routine.family == Family::gemm;
  const bool is_ztrmm_of_row =
      call.routine == Routine{Precision::z, Family::trmm} && call.side == Side::right && call.m == 1;
  const bool is_broadcast = call.batch() > 1 && (call.a.layer_stride == 0 || call.b.layer_stride == 0);
  const bool is_long_vector =
      is_gemm && std::min(call.m, call.n) == 1 && std::max({call.m, call.n, call.k}) > longest_sound_extent;

  if (is_ztrmm_of_row && has_fault(Hazard::ztrmm_of_one_row)) {
    for_each_element_of_trmm(call, visit);
  } else if (is_broadcast && has_fault(Hazard::broadcast_batch)) {
    for (std::int64_t layer = 0; layer < call.batch(); ++layer)
      for_each_sound_kernel(call.layers_in({layer, 1}), cublas, capability, visit);
  } else if (is_long_vector && call.batch() == 1 && has_fault(Hazard::long_matrix_vector)) {
    for_each_short_gemm(call, visit);
  } else {
    visit(call);
  }
}

}  // namespace blasoff
