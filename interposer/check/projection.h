// The product of a stored matrix and a random vector, on which every check of a GPU's result rests. It costs
// as much as reading the matrix, and a wrong result is most unlikely to give the right product.
#pragma once

#include <random>
#include <span>
#include <vector>

#include "blas/call.h"

namespace blasoff::check {

/// What the stored triangle of a matrix stands for. A matrix that is stored whole is `general`.
enum class Structure : std::uint8_t { general, unit_diagonal, symmetric, hermitian };

/// The type in which sums of elements of type T are kept.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, Scalar>;

/// Reads a matrix by lines, which are its rows or its columns. The other index is called the depth.
struct MatrixReader {
  View view;
  Structure structure = Structure::general;
  bool lines_are_columns = false;
  bool conjugate = false;
  /// Where `view` begins in the whole matrix, if it is only a tile of that.
  std::int64_t first_row = 0;
  std::int64_t first_col = 0;

  /// Calls `visit(line, depth, value)` for the elements that may be other than 0, in the order of memory. `T`
  /// is the type of an element.
  template <class T, class Visitor>
  void for_each(Range lines, Range depth, Visitor visit) const {
    for_each_stored<T>(lines, depth, visit);
    if (view.part == Part::full) return;
    if (structure == Structure::symmetric || structure == Structure::hermitian) {
      const MatrixReader mirrored{view, structure, !lines_are_columns,
                                  conjugate != (structure == Structure::hermitian)};
      mirrored.for_each_stored<T>(lines, depth, visit);
    }
    const std::int64_t end = std::min(lines.end(), depth.end());
    for (std::int64_t i = std::max(lines.first, depth.first); i < end; ++i) visit(i, i, diagonal<T>(i));
  }

  template <class T>
  Wide<T> diagonal(std::int64_t i) const {
    if (structure == Structure::unit_diagonal) return 1;
    const T value = *reinterpret_cast<const T*>(view.at(i, i));
    if (structure == Structure::hermitian) return std::real(value);
    return widened(value);
  }

  /// Like `for_each`, but only for the stored elements, and without the diagonal of a triangle.
  template <class T, class Visitor>
  void for_each_stored(Range lines, Range depth, Visitor&& visit) const {
    const Range rows = lines_are_columns ? depth : lines;
    const Range cols = lines_are_columns ? lines : depth;
    for (std::int64_t col = cols.first; col < cols.end(); ++col) {
      const std::int64_t first = view.part == Part::lower ? std::max(rows.first, col + 1) : rows.first;
      const std::int64_t end = view.part == Part::upper ? std::min(rows.end(), col) : rows.end();
      const T* column = reinterpret_cast<const T*>(view.at(0, col - first_col));
      if (lines_are_columns) {
        for (std::int64_t row = first; row < end; ++row) visit(col, row, widened(column[row - first_row]));
      } else {
        for (std::int64_t row = first; row < end; ++row) visit(row, col, widened(column[row - first_row]));
      }
    }
  }

 private:
  static double widened(double value) { return value; }
  template <class Real>
  Scalar widened(std::complex<Real> value) const {
    return {value.real(), conjugate ? -value.imag() : value.imag()};
  }
};

/// Reads op(matrix) by its rows.
inline MatrixReader rows_of(const View& matrix, Op op, Structure structure = Structure::general) {
  return {matrix, structure, op != Op::none, op == Op::adjoint};
}
/// Reads op(matrix) by its columns.
inline MatrixReader columns_of(const View& matrix, Op op, Structure structure = Structure::general) {
  return {matrix, structure, op == Op::none, op == Op::adjoint};
}

/// A weight between 1/2 and 1 in size, so that no line's error can hide behind a small weight.
inline double random_weight(std::mt19937_64& random) {
  const double draw = static_cast<double>(static_cast<std::int64_t>(random())) * 0x1p-64;
  return draw + (draw < 0 ? -0.5 : 0.5);
}

/// For each depth, the weighted sum of some lines, and the Euclidean length of its terms.
template <class Sum>
struct Projection {
  std::vector<Sum> sums;
  std::vector<double> lengths;
};

/// Each of `lines` has a weight, and a size with which it counts toward the lengths. A line of size 0 is left
/// out, even if it holds NaN.
template <class T, class Weight>
Projection<Wide<T>> project(const MatrixReader& matrix, Range lines, Range depth, const Weight* weights,
                            const double* sizes) {
  Projection<Wide<T>> projection{std::vector<Wide<T>>(depth.size), std::vector<double>(depth.size)};
  Wide<T>* __restrict sums = projection.sums.data();
  double* __restrict lengths = projection.lengths.data();
  matrix.for_each<T>(lines, depth, [&](std::int64_t line, std::int64_t at, Wide<T> value) {
    const double size = sizes[line - lines.first];
    if (size == 0) return;
    sums[at - depth.first] += weights[line - lines.first] * value;
    lengths[at - depth.first] += square_of(size * value);
  });
  for (double& length : projection.lengths) length = std::sqrt(length);
  return projection;
}

}  // namespace blasoff::check
