// What the caller's own LAPACK says about workspace.
#pragma once

#include "lapack/problem.h"

namespace blasoff::lapack {

/// It needs no destructor, so that an xerbla may throw or longjmp past it.
class WorkspaceQuery {
 public:
  /// The problem must be valid. `function` is not asked until that is needed.
  WorkspaceQuery(const Problem& problem, void* function) : problem_(problem), function_(function) {}

  /// The best value of `lwork`, `lrwork` or `liwork`.
  double best(Parameter length);
  /// Whether each workspace has the length that the manual asks for, or else the length that the library asks
  /// for.
  bool suffices();
  /// Leaves the best lengths in work(1), rwork(1) and iwork(1), as LAPACK does on success.
  void answer();

 private:
  const Problem& problem_;
  void* function_;
  bool has_asked_ = false;
  std::array<double, 3> lengths_{};
};

}  // namespace blasoff::lapack
