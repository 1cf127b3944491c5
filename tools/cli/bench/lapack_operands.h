// Random inputs in plain memory for a LAPACK case, and a check of its results.
#pragma once

#include <deque>
#include <vector>

#include "lapack/problem.h"

namespace blasoff::tools {

class LapackOperands {
 public:
  /// `function` is the routine in a LAPACK with integers of this width. It is called to ask for the size of
  /// the workspace.
  LapackOperands(const lapack::Problem& shape, void* function, Width width = Width::lp64);

  const lapack::Problem& problem() const { return problem_; }
  /// To be called, untimed, before each run. It puts the inputs back.
  void prepare();
  void run() const { problem_.arguments.pass_to(function_); }
  bool result_is_right() const;

 private:
  std::byte* allocate(std::int64_t bytes);
  void fill(const View& matrix, bool is_dominant) const;

  void* function_;
  std::deque<std::vector<std::byte>> memory_;
  lapack::Problem problem_;
  lapack::Problem original_;
};

}  // namespace blasoff::tools
