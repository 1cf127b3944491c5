// One kernel of a LAPACK call on a device. All of its views are in device memory.
#pragma once

#include "blas/call.h"
#include "hardware/arithmetic.h"

namespace blasoff::lapack {

struct SolverStep {
  /// cuSOLVER's routines, and three that use cuBLAS. `adjoint` sets b = aᴴ. `mirror` moves a's
  /// triangle, as its adjoint, to the other side of the diagonal. Its b is a square of scratch.
  enum class Kind : std::uint8_t {
    getrf,
    getrs,
    potrf,
    potrs,
    potri,
    syevd,
    sygvd,
    gesvd,
    gesvdp,
    geqrf,
    orgqr,
    ormqr,
    trsm,
    adjoint,
    mirror
  };

  Kind kind{};
  Precision precision{};
  View a{};
  View b{};       ///< The right-hand sides, sygvd's B, ormqr's C, or U.
  View v{};       ///< gesvd's Vᴴ, or gesvdp's V.
  View vector{};  ///< The pivots, as 64-bit integers; the eigenvalues or singular values; or tau.
  Op op = Op::none;
  Side side = Side::left;
  Diag diag = Diag::stored;
  bool wants_vectors = false;
  int itype = 1;
  std::byte* info = nullptr;  ///< An `int`.
  Math math = Math::native;

  /// Whether it is one of cuSOLVER's routines.
  bool is_solvers() const { return kind != Kind::trsm && kind != Kind::adjoint && kind != Kind::mirror; }
};

/// The scratch memory that a step asks for, in bytes.
struct WorkspaceNeed {
  std::int64_t device = 0;
  std::int64_t host = 0;
};

}  // namespace blasoff::lapack
