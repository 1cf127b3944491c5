// LAPACKE's form of a call, and the Fortran call that it stands for.
//
// LAPACKE takes the layout first, takes scalars by value, and returns `info`. Only its `_work` functions take
// workspaces.
#pragma once

#include <span>

#include "lapack/problem.h"

namespace blasoff::lapack {

/// The arguments as the caller passed them: the integers and addresses in their order, and the bits of the
/// reals.
struct LapackeArguments {
  std::array<std::uint64_t, most_parameters> words{};
  std::array<double, 3> reals{};
  /// On POWER a real uses up a word's place too, and a float is held as a double.
  bool reals_take_words = false;

  /// How many of `words` the routine may read.
  static std::size_t most_words(Routine routine) {
    return std::min(signature_size(routine) + 1, most_parameters);
  }
  std::int64_t pass_to(void* function, Width width) const;

 private:
  static std::size_t signature_size(Routine routine);
};

/// It needs no destructor, so that an xerbla may throw or longjmp past it.
class LapackeCall {
 public:
  LapackeCall(Routine routine, Width width, bool takes_workspace, const LapackeArguments& passed);
  LapackeCall(const LapackeCall&) = delete;
  LapackeCall& operator=(const LapackeCall&) = delete;

  /// False if LAPACKE itself has something to say about the arguments, or only a workspace is asked for.
  bool is_usual() const { return is_usual_; }
  bool is_row_major() const { return is_row_major_; }
  bool takes_workspace() const { return takes_workspace_; }

  /// In row-major layout its matrices have the right extents, but their elements are not where the views say.
  /// Any workspace that LAPACKE would allocate is null.
  const Problem& problem() const { return problem_; }
  /// The transpose of a matrix of a row-major call, as it lies in the program's memory.
  View transpose_of(const MatrixParameters& matrix) const;

 private:
  Arguments read_arguments(Routine routine, const LapackeArguments& passed);
  bool take_as_column_major();
  std::int64_t& value_of(Parameter p) { return values_[static_cast<std::size_t>(p)]; }

  Width width_;
  bool takes_workspace_;
  bool is_row_major_ = false;
  bool is_usual_ = true;
  std::array<std::int64_t, parameter_count> values_{};       ///< What the Fortran call's addresses point to.
  std::array<std::int64_t, parameter_count> row_lengths_{};  ///< The leading dimensions of a row-major call.
  Problem problem_;
};

}  // namespace blasoff::lapack
