#include "plan/gemm_cuts.h"

namespace blasoff {
namespace {

using KernelVisitor = std::function<void(const Call&)>;

/// A step of symm, hemm, trmm or trsm, seen as a 2 x 2 block problem.
class Halves {
 public:
  Halves(const Call& step, const KernelVisitor& visit, std::int64_t largest_uncut)
      : step_(step), visit_(visit), largest_uncut_(largest_uncut) {}

  void run() const {
    // Whole blocks of `largest_uncut_` keep the operands aligned.
    const std::int64_t middle = round_up(step_.k / 2, largest_uncut_);
    const Range low{0, middle};
    const Range high{middle, step_.k - middle};
    if (!is_sweep(step_.routine.family)) return multiply_by_symmetric(low, high);
    const Range first = step_.sweeps_upward() ? low : high;
    const Range second = step_.sweeps_upward() ? high : low;
    if (step_.routine.family == Family::trsm) {
      diagonal(first, step_.alpha);
      off_diagonal(second, first, step_.op_a, step_.c, -1, step_.alpha);
      diagonal(second, 1);
    } else {
      diagonal(first, step_.alpha);
      off_diagonal(first, second, step_.op_a, step_.c, step_.alpha, 1);
      diagonal(second, step_.alpha);
    }
  }

 private:
  bool is_left() const { return step_.side == Side::left; }

  /// The rows (left) or columns (right) of B or C that meet these lines of A.
  View lines_of(const View& matrix, Range lines) const {
    return is_left() ? matrix.block(lines, {0, step_.n}) : matrix.block({0, step_.m}, lines);
  }

  void diagonal(Range lines, Scalar alpha) const {
    Call half = step_;
    half.alpha = alpha;
    half.a = step_.a.diagonal_block(lines);
    if (!step_.b.empty()) half.b = lines_of(step_.b, lines);
    half.c = lines_of(step_.c, lines);
    half.m = half.c.rows;
    half.n = half.c.cols;
    half.k = lines.size;
    for_each_kernel(half, visit_, largest_uncut_);
  }

  /// Adds the term that the lines `from` of `factor` give to the lines `to` of the result.
  void off_diagonal(Range to, Range from, Op op, const View& factor, Scalar alpha, Scalar beta) const {
    const View source = lines_of(factor, from);
    const View target = lines_of(step_.c, to);
    if (is_left()) {
      visit_(gemm_of(step_, alpha, op, op_block(step_.a, op, to, from), Op::none, source, beta, target));
    } else {
      visit_(gemm_of(step_, alpha, Op::none, source, op, op_block(step_.a, op, from, to), beta, target));
    }
  }

  void multiply_by_symmetric(Range low, Range high) const {
    for (const auto& [to, from] : {std::pair{low, high}, std::pair{high, low}}) {
      const bool is_stored =
          is_left() ? step_.a.refers_to(to.first, from.first) : step_.a.refers_to(from.first, to.first);
      diagonal(to, step_.alpha);
      off_diagonal(to, from, is_stored ? Op::none : mirror_op(step_.routine.family), step_.b, step_.alpha, 1);
    }
  }

  const Call& step_;
  const KernelVisitor& visit_;
  std::int64_t largest_uncut_;
};

/// A triangular result is a rectangle and two smaller triangles.
void halve_result(const Call& step, const KernelVisitor& visit, std::int64_t largest_uncut) {
  const Range low{0, round_up(step.n / 2, largest_uncut)};
  const Range high{low.size, step.n - low.size};
  const bool is_upper = step.uplo == Uplo::upper;
  const Range rows = is_upper ? low : high;
  const Range cols = is_upper ? high : low;
  for (const Call& whole : gemms_of(step, step.c)) {
    const Range depth{0, step.k};
    visit(gemm_of(step, whole.alpha, whole.op_a, op_block(whole.a, whole.op_a, rows, depth), whole.op_b,
                  op_block(whole.b, whole.op_b, depth, cols), whole.beta, step.c.block(rows, cols)));
  }
  for (const Range lines : {low, high}) {
    Call half = step;
    half.m = lines.size;
    half.n = lines.size;
    half.a = op_block(step.a, step.op_a, lines, {0, step.k});
    if (is_rank_2k(step.routine.family)) half.b = op_block(step.b, step.op_a, lines, {0, step.k});
    if (step.routine.family == Family::gemmt) half.b = op_block(step.b, step.op_b, {0, step.k}, lines);
    half.c = step.c.diagonal_block(lines);
    for_each_kernel(half, visit, largest_uncut);
  }
}

}  // namespace

void for_each_kernel(const Call& step, const KernelVisitor& visit, std::int64_t largest_uncut) {
  const Family family = step.routine.family;
  if (has_side(family) && step.k > largest_uncut) return Halves(step, visit, largest_uncut).run();
  if (!writes_triangle(family)) return visit(step);
  if (step.c.on_device()) {
    if (step.n > largest_uncut) {
      halve_result(step, visit, largest_uncut);
    } else {
      visit(step);
    }
    return;
  }
  View square = step.c;
  square.part = Part::full;
  for (const Call& gemm : gemms_of(step, square)) visit(gemm);
}

}  // namespace blasoff
