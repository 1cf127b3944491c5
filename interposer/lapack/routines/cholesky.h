// What the generalised eigenproblems need of Cholesky's factorisation.
#pragma once

#include "lapack/kernel.h"
#include "lapack/residual.h"

namespace blasoff::lapack {

KernelCost cholesky_cost(const View& matrix);

void expect_cholesky_factor(Residual& residual, const View& matrix, const View& factor);

}  // namespace blasoff::lapack
