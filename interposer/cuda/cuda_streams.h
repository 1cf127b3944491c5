#pragma once

#include <memory>

#include "cuda/blas_library.h"
#include "cuda/driver.h"
#include "cuda/solver_library.h"
#include "cuda/stream_set.h"

namespace blasoff::cuda {

std::unique_ptr<StreamSet> make_streams(const Driver& driver, const BlasLibrary& blas,
                                        const SolverLibrary& solver);

}  // namespace blasoff::cuda
