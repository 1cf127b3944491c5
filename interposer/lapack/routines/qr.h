// What the SVD and least squares need of the QR factorisation.
#pragma once

#include "lapack/effort.h"
#include "lapack/kernel.h"

namespace blasoff::lapack {

KernelCost reflections_cost(ColumnMicroseconds latency, double flops, double streamed = 0);
KernelCost qr_cost(const Size& size);

SolverKernel geqrf_kernel(const View& a, const View& tau);
/// Overwrites C with op(Q)·C or C·op(Q).
SolverKernel ormqr_kernel(const View& reflectors, const View& tau, Side side, Op op, const View& c);

/// The letter for Qᴴ, which real routines take only as a transpose.
constexpr Op adjoint_op(Precision precision) { return is_complex(precision) ? Op::adjoint : Op::transpose; }

}  // namespace blasoff::lapack
