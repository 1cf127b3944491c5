#include "lapack_operands.h"

#include <cstring>
#include <random>
#include <tuple>

#include "check/probe.h"
#include "lapack/row.h"
#include "lapack/workspace.h"

namespace blasoff::tools {

LapackOperands::LapackOperands(const lapack::Problem& shape, void* function, Width width)
    : function_(function), problem_(shape) {
  using enum lapack::Parameter;
  const Routine routine = shape.routine;
  const lapack::Signature signature = lapack::signature_of(routine);
  lapack::Arguments& arguments = problem_.arguments;
  problem_.width = width;
  // These are enough for every vector, and for each workspace whose length is not passed.
  const std::int64_t vector_bytes = 512 * (shape.m + shape.n);
  const std::int64_t rwork_bytes =
      vector_bytes +
      (signature.has(rwork) && signature.has(m) && signature.has(w) ? 56 * shape.m * shape.n + (1 << 16) : 0);
  const char* flag = shape.flags.begin();
  for (std::size_t position = 0; position < signature.size(); ++position) {
    const lapack::Parameter each = signature[position];
    arguments.at(position) = allocate(each == rwork ? rwork_bytes : vector_bytes);
    if (each == work) arguments.set(work, allocate(vector_bytes + 16 * shape.nb * (shape.m + shape.n)));
    if (is_flag(each)) {
      *static_cast<char*>(arguments.at(position)) = *flag;
      ++flag;
    }
  }
  for (const auto& [parameter, value] : {std::pair{m, shape.m},
                                         {n, shape.n},
                                         {k, shape.k},
                                         {nrhs, shape.nrhs},
                                         {nb, shape.nb},
                                         {itype, shape.itype}})
    problem_.set_integer(parameter, 0, value);
  for (const auto& [view, data, ld] : {std::tuple{shape.a, a, lda},
                                       {shape.b, b, ldb},
                                       {shape.b, c, ldc},
                                       {shape.u, u, ldu},
                                       {shape.vt, vt, ldvt},
                                       {shape.t, t, ldt}}) {
    if (signature.has(data)) arguments.set(data, allocate(view.pitch_bytes() * view.cols));
    problem_.set_integer(ld, 0, view.ld);
  }
  for (std::int64_t i = 0; signature.has(ipiv) && i < shape.k; ++i) problem_.set_integer(ipiv, i, i + 1);
  if (signature.has(rcond)) store(routine.real_precision(), arguments[rcond], -1);
  lapack::WorkspaceQuery query(problem_, function);
  for (const auto& [space, length] : {std::pair{work, lwork}, {rwork, lrwork}, {iwork, liwork}}) {
    if (!signature.has(length)) continue;
    // A length in single precision may have been rounded down.
    const auto elements = static_cast<std::int64_t>(1.000001 * query.best(length)) + 1;
    problem_.set_integer(length, 0, elements);
    arguments.set(space, allocate(elements * std::max<std::int64_t>(8, shape.a.element_bytes)));
  }
  problem_ = lapack::decode(routine, width, arguments);
  original_ = problem_;
  for (View* input : {&original_.a, &original_.b}) input->data = allocate(input->pitch_bytes() * input->cols);
  const bool takes_any = routine.family == Family::getrf || routine.family == Family::gesv ||
                         !problem_.w.empty() || !problem_.tau.empty() || signature.has(nb);
  fill(original_.a, !takes_any);
  fill(original_.b, signature.has(itype));
  for (std::int64_t j = 0; j < problem_.tau.rows; ++j) {
    const View below = original_.a.block({j + 1, original_.a.rows - j - 1}, {j, 1});
    store(routine.precision, problem_.tau.at(j, 0),
          2 / (1 + check::sum_of_squares(routine.precision, below)));
  }
}

std::byte* LapackOperands::allocate(std::int64_t bytes) { return memory_.emplace_back(bytes + 16).data(); }

/// A matrix with a dominant diagonal serves as a triangular factor, or as a definite matrix.
void LapackOperands::fill(const View& matrix, bool is_dominant) const {
  std::minstd_rand random(matrix.cols);
  const double scale = (is_dominant ? 1 / static_cast<double>(matrix.rows) : 1) / std::minstd_rand::max();
  const auto draw = [&] { return scale * (static_cast<double>(random()) - std::minstd_rand::max() / 2.0); };
  const Precision precision = problem_.routine.precision;
  for (std::int64_t col = 0; col < matrix.cols; ++col) {
    for (std::int64_t row = 0; row < matrix.rows; ++row) {
      Scalar value = 2;
      if (!is_dominant || row != col) value = {draw(), is_complex(precision) && row != col ? draw() : 0};
      store(precision, matrix.at(row, col), value);
    }
  }
}

void LapackOperands::prepare() {
  for (const auto input : {&lapack::Problem::a, &lapack::Problem::b}) {
    const View& from = original_.*input;
    if (!from.empty()) std::memcpy((problem_.*input).data, from.data, from.pitch_bytes() * from.cols);
  }
}

bool LapackOperands::result_is_right() const {
  return problem_.info() == 0 && offloaded_row_of(problem_).residual(original_, problem_) <= 1;
}

}  // namespace blasoff::tools
