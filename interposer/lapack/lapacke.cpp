#include "lapack/lapacke.h"

#include <bit>
#include <cmath>
#include <tuple>

#include "lapack/row.h"

namespace blasoff::lapack {
namespace {

constexpr int row_major = 101;
constexpr int column_major = 102;

bool is_any_of(Parameter p, std::initializer_list<Parameter> some) {
  return std::ranges::find(some, p) != some.end();
}

bool is_workspace(Parameter p) {
  using enum Parameter;
  return is_any_of(p, {work, lwork, rwork, lrwork, iwork, liwork});
}

bool is_integer_by_value(Parameter p) {
  using enum Parameter;
  return is_extent(p) ||
         is_any_of(p, {nb, lda, ldb, ldc, ldu, ldvt, ldt, itype, il, iu, lwork, lrwork, liwork});
}

bool is_real_by_value(Parameter p) {
  using enum Parameter;
  return is_any_of(p, {vl, vu, abstol, rcond});
}

std::int64_t as_integer(std::uint64_t word, Width width) {
  return width == Width::ilp64 ? static_cast<std::int64_t>(word) : static_cast<std::int32_t>(word);
}

double as_real(double bits, Precision precision, bool is_held_as_double) {
  if (is_double(precision) || is_held_as_double) return bits;
  return std::bit_cast<float>(static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(bits)));
}

}  // namespace

std::size_t LapackeArguments::signature_size(Routine routine) { return signature_of(routine).size(); }

// On each supported processor the caller removes the arguments, so any beyond a routine's own do no harm.
std::int64_t LapackeArguments::pass_to(void* function, Width width) const {
  const auto call = [&](auto... all) {
    using Function = std::uint64_t(decltype(all)..., double, double, double);
    return reinterpret_cast<Function*>(function)(all..., reals[0], reals[1], reals[2]);
  };
  return as_integer(std::apply(call, words), width);
}

LapackeCall::LapackeCall(Routine routine, Width width, bool takes_workspace, const LapackeArguments& passed)
    : width_(width), takes_workspace_(takes_workspace) {
  const auto layout = static_cast<std::int32_t>(passed.words[0]);
  is_row_major_ = layout == row_major;
  problem_ = decode(routine, width, read_arguments(routine, passed));
  if (layout != row_major && layout != column_major) is_usual_ = false;
  if (is_row_major_ && !take_as_column_major()) is_usual_ = false;
  if (problem_.is_query() || !problem_.is_valid()) is_usual_ = false;
}

// Our processors are little-endian, so a 64-bit integer can stand for a 32-bit one or for a letter.
Arguments LapackeCall::read_arguments(Routine routine, const LapackeArguments& passed) {
  const Signature signature = signature_of(routine);
  Arguments arguments(signature);
  std::size_t next_word = 1;
  std::size_t next_real = 0;
  for (std::size_t position = 0; position < signature.size(); ++position) {
    const Parameter each = signature[position];
    if (is_workspace(each) && !takes_workspace_) continue;
    void* address = &value_of(each);
    if (is_flag(each) || is_integer_by_value(each)) {
      value_of(each) = as_integer(passed.words[next_word], width_);
      ++next_word;
    } else if (is_real_by_value(each)) {
      const double value = as_real(passed.reals[next_real], routine.precision, passed.reals_take_words);
      ++next_real;
      if (passed.reals_take_words) ++next_word;
      if (std::isnan(value)) is_usual_ = false;
      store(routine.real_precision(), address, value);
    } else if (each != Parameter::info) {
      address = std::bit_cast<void*>(passed.words[next_word]);
      ++next_word;
    }
    arguments.at(position) = address;
  }
  return arguments;
}

bool LapackeCall::take_as_column_major() {
  bool are_rows_long_enough = true;
  for (const MatrixParameters& matrix : matrix_parameters) {
    if (!problem_.arguments.has(matrix.ld)) continue;
    const View& view = problem_.*matrix.view;
    const bool is_in_a = view.data == problem_.a.data && matrix.address != Parameter::a;
    if (!is_in_a && value_of(matrix.ld) < view.cols) are_rows_long_enough = false;
    row_lengths_[static_cast<std::size_t>(matrix.ld)] = value_of(matrix.ld);
    value_of(matrix.ld) = std::max<std::int64_t>(1, view.rows);
  }
  problem_ = decode(problem_.routine, width_, problem_.arguments);
  return are_rows_long_enough;
}

View LapackeCall::transpose_of(const MatrixParameters& matrix) const {
  const View& view = problem_.*matrix.view;
  return {view.data, view.cols, view.rows, row_lengths_[static_cast<std::size_t>(matrix.ld)],
          view.element_bytes};
}

}  // namespace blasoff::lapack
