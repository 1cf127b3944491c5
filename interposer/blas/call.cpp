#include "blas/call.h"

#include <bit>

namespace blasoff {
namespace {

bool is_legal(Op op) { return op == Op::none || op == Op::transpose || op == Op::adjoint; }

bool flags_are_legal(const Call& call) {
  const auto [precision, family] = call.routine;
  if (is_rank_update(family) && is_complex(precision) && call.op_a != Op::none &&
      call.op_a != mirror_op(family)) {
    return false;
  }
  return is_legal(call.op_a) && is_legal(call.op_b) &&
         (call.side == Side::left || call.side == Side::right) &&
         (call.uplo == Uplo::upper || call.uplo == Uplo::lower) &&
         (call.diag == Diag::stored || call.diag == Diag::unit);
}

}  // namespace

void Call::derive_shapes() {
  const Family family = routine.family;
  const auto triangle = uplo == Uplo::upper ? Part::upper : Part::lower;
  const auto shape = [&](View& view, Op op, std::int64_t down, std::int64_t across, Part part = Part::full) {
    view.rows = op == Op::none ? down : across;
    view.cols = op == Op::none ? across : down;
    view.element_bytes = element_bytes(routine.precision);
    view.part = part;
  };
  if (writes_triangle(family)) m = n;
  if (has_side(family)) {
    k = side == Side::left ? m : n;
    shape(a, Op::none, k, k, triangle);
    if (!is_sweep(family)) shape(b, Op::none, m, n);
  } else {
    shape(a, op_a, m, k);
    if (is_rank_2k(family)) shape(b, op_a, m, k);
    if (!is_rank_update(family)) shape(b, op_b, k, n);
  }
  shape(c, Op::none, m, n, writes_triangle(family) ? triangle : Part::full);
}

bool Call::is_valid() const {
  const auto fits = [](const View& view) {
    return view.ld >= std::max<std::int64_t>(1, view.rows) && view.layer_stride >= 0;
  };
  if (!flags_are_legal(*this) || std::min({m, n, k, batch()}) < 0 || !fits(a) || !fits(b) || !fits(c))
    return false;
  return batch() <= 1 || c.layer_table != nullptr || c.layer_stride / c.ld >= n;
}

Call Call::layers_in(Range range) const {
  Call some = *this;
  if (routine.family != Family::gemm) return some;
  for (View* view : {&some.a, &some.b, &some.c}) *view = view->layers_in(range);
  return some;
}

std::size_t Call::kind() const {
  std::size_t hash = routine.index();
  for (const char flag :
       {static_cast<char>(op_a), static_cast<char>(op_b), static_cast<char>(side), static_cast<char>(uplo)})
    hash = hash * 31 + flag;
  for (const std::uint64_t extent : {m, n, k, batch()}) hash = hash * 37 + std::bit_width(extent);
  return hash;
}

double Call::flops() const {
  const Family family = routine.family;
  const bool half = is_sweep(family) || (writes_triangle(family) && !is_rank_2k(family));
  return volume() * (half ? 1 : 2) * (is_complex(routine.precision) ? 4 : 1);
}

double Call::input_bytes() const {
  if (is_sweep(routine.family)) return a.host_bytes() + c.host_bytes();
  const bool one_copy = a.data != nullptr && a == b;
  return a.host_bytes() + (one_copy ? 0 : b.host_bytes());
}

Call gemm_of(const Call& parent, Scalar alpha, Op op_a, const View& a, Op op_b, const View& b, Scalar beta,
             const View& c) {
  return {.routine = {parent.routine.precision, Family::gemm},
          .op_a = op_a,
          .op_b = op_b,
          .m = c.rows,
          .n = c.cols,
          .k = op_a == Op::none ? a.cols : a.rows,
          .alpha = alpha,
          .beta = beta,
          .a = a,
          .b = b,
          .c = c};
}

FixedList<Call, 2> gemms_of(const Call& call, const View& c) {
  const Family family = call.routine.family;
  const Op op_right = is_rank_update(family) ? other_op_of(call) : call.op_b;
  const auto product = [&](Scalar alpha, const View& left, const View& right, Scalar beta) {
    return gemm_of(call, alpha, call.op_a, left, op_right, right, beta, c);
  };
  FixedList<Call, 2> gemms;
  gemms.add(product(call.alpha, call.a, is_rank_k(family) ? call.a : call.b, call.beta));
  if (is_rank_2k(family)) gemms.add(product(second_alpha_of(call), call.b, call.a, 1));
  return gemms;
}

Call call_of_shape(Routine routine, std::int64_t m, std::int64_t n, std::int64_t k, Side side,
                   std::int64_t batch) {
  Call call{.routine = routine, .side = side, .m = m, .n = n, .k = k};
  call.derive_shapes();
  for (View* view : {&call.a, &call.b, &call.c}) {
    view->ld = std::max<std::int64_t>(1, view->rows);
    view->layers = batch;
    view->layer_stride = batch > 1 ? view->ld * view->cols : 0;
  }
  return call;
}

Call sweep_of(Routine routine, Side side, const View& triangle, Op op, Diag diag, const View& b,
              Scalar alpha) {
  return {.routine = routine,
          .op_a = op,
          .side = side,
          .uplo = static_cast<Uplo>(triangle.part),
          .diag = diag,
          .m = b.rows,
          .n = b.cols,
          .k = triangle.rows,
          .alpha = alpha,
          .a = triangle,
          .c = b};
}

Call hermitian_update_of(Precision precision, double alpha, Op op, const View& a, double beta,
                         const View& c) {
  return {.routine = {precision, is_complex(precision) ? Family::herk : Family::syrk},
          .op_a = op,
          .uplo = static_cast<Uplo>(c.part),
          .m = c.rows,
          .n = c.rows,
          .k = op == Op::none ? a.cols : a.rows,
          .alpha = alpha,
          .beta = beta,
          .a = a,
          .c = c};
}

}  // namespace blasoff
