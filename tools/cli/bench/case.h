// One line of a benchmark.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "blas/call.h"
#include "lapack/problem.h"

namespace blasoff::tools {

struct Case {
  Call call;           ///< With no memory behind it.
  bool fresh = false;  ///< The result is newly allocated for each call, and has never been touched.
  std::optional<lapack::Problem> problem{};  ///< Stands in place of `call`, for LAPACK.

  Routine routine() const { return problem ? problem->routine : call.routine; }
  double flops() const;
};

/// A routine with one extent (all are equal), or those that it takes, such as m n k, n k, or n nrhs.
Case parse_shape(const std::string& routine, std::vector<std::int64_t> extents, bool values_only = false);

/// "routine:extents[:beta1|:fresh]", with an x between extents.
Case parse_case(const std::string& text);

/// The routines behind solve, cholesky, eigh, svd and qr, at each size.
std::vector<std::string> lapack_cases(const std::vector<std::int64_t>& sizes);

/// Every family at each size, and then other shapes and precisions.
std::vector<std::string> standard_cases(const std::vector<std::int64_t>& sizes);

}  // namespace blasoff::tools
