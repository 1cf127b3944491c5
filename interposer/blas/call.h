// One value for any level-3 call, or for a tile step of one: column-major and 64-bit.
#pragma once

#include "base/fixed_list.h"
#include "base/routine.h"
#include "blas/scalar.h"
#include "blas/view.h"

namespace blasoff {

// Flags hold their Fortran letters, so an illegal flag is carried to the BLAS that will reject it.
enum class Op : char { none = 'N', transpose = 'T', adjoint = 'C' };
enum class Side : char { left = 'L', right = 'R' };
enum class Uplo : char { upper = 'U', lower = 'L' };
enum class Diag : char { stored = 'N', unit = 'U' };

struct Call {
  Routine routine{};
  Op op_a = Op::none;
  Op op_b = Op::none;
  Side side = Side::left;
  Uplo uplo = Uplo::upper;
  Diag diag = Diag::stored;
  /// The extents of the equivalent gemm: the result is m by n, and k is summed over.
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  Scalar alpha = 1;
  Scalar beta = 0;
  View a{};
  View b{};  ///< Empty for syrk, herk, trmm and trsm.
  View c{};  ///< The result; for trmm and trsm, the matrix that BLAS calls B.

  /// Derives the extents that the family implies and each view's shape. Addresses and `ld` stay.
  void derive_shapes();

  /// The number of matrices in each operand. Only gemm has more than one.
  std::int64_t batch() const { return c.layers; }
  Call layers_in(Range range) const;
  bool has_device_operand() const { return a.on_device() || b.on_device() || c.on_device(); }

  /// Whether the reference BLAS would accept the arguments.
  bool is_valid() const;
  /// False if the call at most scales its result.
  bool has_arithmetic() const { return m > 0 && n > 0 && k > 0 && batch() > 0 && alpha != 0.0; }
  bool output_overlaps_input() const { return overlaps(c, a) || overlaps(c, b); }

  /// Whether trmm or trsm must overwrite its rows (left) or columns (right) from the first to the last.
  bool sweeps_upward() const {
    const bool op_a_is_lower = (uplo == Uplo::lower) == (op_a == Op::none);
    const bool reads_lower_indices = op_a_is_lower == (side == Side::left);
    return reads_lower_indices == (routine.family == Family::trsm);
  }

  /// m·n·k, times the batch: the cube of the size that `threshold` speaks of.
  double volume() const {
    return static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k) *
           static_cast<double>(batch());
  }
  /// A hash of what a library may choose its kernel by: the routine, the flags and the rough extents.
  std::size_t kind() const;

  double flops() const;
  /// The least bytes that must reach a device. The old C of a product is never uploaded.
  double input_bytes() const;
  double output_bytes() const { return c.host_bytes(); }
};

/// How a symmetric or Hermitian family mirrors a matrix.
constexpr Op mirror_op(Family family) { return is_hermitian(family) ? Op::adjoint : Op::transpose; }

/// The op on the right-hand factor of a rank update, as in A·Aᵀ or Aᴴ·A.
inline Op other_op_of(const Call& update) {
  return update.op_a == Op::none ? mirror_op(update.routine.family) : Op::none;
}
/// The factor of the second term of syr2k or her2k. her2k conjugates it, so that the sum is Hermitian.
inline Scalar second_alpha_of(const Call& update) {
  return is_hermitian(update.routine.family) ? std::conj(update.alpha) : update.alpha;
}

/// The stored block that holds these rows and columns of op(x).
inline View op_block(const View& x, Op op, Range down, Range across) {
  return op == Op::none ? x.block(down, across) : x.block(across, down);
}

/// c = alpha·op_a(a)·op_b(b) + beta·c, in the precision of `parent`.
Call gemm_of(const Call& parent, Scalar alpha, Op op_a, const View& a, Op op_b, const View& b, Scalar beta,
             const View& c);

/// The trmm or trsm that multiplies `b` in place by alpha and, from `side`, by op(triangle) or its inverse.
Call sweep_of(Routine routine, Side side, const View& triangle, Op op, Diag diag, const View& b,
              Scalar alpha = 1);
/// c = alpha·op(a)·op(a)ᴴ + beta·c, by herk or syrk, in the triangle that `c` refers to.
Call hermitian_update_of(Precision precision, double alpha, Op op, const View& a, double beta, const View& c);

/// The letter for an adjoint, which real routines take only as a transpose.
constexpr Op adjoint_op(Precision precision) { return is_complex(precision) ? Op::adjoint : Op::transpose; }

/// The one or two gemms that set every element of `c` as `call` sets those of its triangle. `call` is a gemm,
/// a gemmt or a rank update.
FixedList<Call, 2> gemms_of(const Call& call, const View& c);

/// A call with no memory behind it, tightly stored, for planning.
Call call_of_shape(Routine routine, std::int64_t m, std::int64_t n, std::int64_t k, Side side = Side::left,
                   std::int64_t batch = 1);

}  // namespace blasoff
