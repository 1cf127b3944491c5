// How much work a LAPACK call is for the CPU.
#pragma once

#include "lapack/problem.h"

namespace blasoff::lapack {

struct Effort {
  double flops = 0;  ///< As LAPACK's own algorithm has them. Reports give this.

  // A tuned LAPACK's time is the sum of three terms. docs/model.md has the fit.
  double gemm_flops = 0;      ///< `flops`, weighted for those that run below gemm's rate.
  double streamed_bytes = 0;  ///< What its matrix-vector products read.
  double serial_seconds = 0;  ///< Panels, row swaps and iterations, which more threads do not speed up.
};

Effort effort_of(const Problem& problem);

}  // namespace blasoff::lapack
