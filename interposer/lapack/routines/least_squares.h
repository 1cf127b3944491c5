// What R's least squares needs of LAPACK's.
#pragma once

#include "lapack/residual.h"

namespace blasoff::lapack {

/// X minimises ‖op(A)·X − B‖ if the residual is orthogonal to the columns of op(A).
void expect_least_squares(Residual& residual, const View& a, Op op, const View& x, const View& b,
                          double slack = 1);

}  // namespace blasoff::lapack
