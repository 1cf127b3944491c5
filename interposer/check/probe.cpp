#include "check/probe.h"

#include <algorithm>
#include <limits>

#include "blas/scan.h"

namespace blasoff::check {
namespace {

/// Below this, numbers lose digits on the device, or their squares do here.
double floor_of(Precision precision) { return is_double(precision) ? 1e-140 : 1e-30; }

/// Real matrices get real arithmetic, which is several times as quick.
template <class T>
std::vector<Wide<T>> narrowed(const std::vector<Scalar>& values) {
  if constexpr (std::is_floating_point_v<T>) {
    std::vector<double> reals(values.size());
    std::ranges::transform(values, reals.begin(), [](Scalar value) { return value.real(); });
    return reals;
  } else {
    return values;
  }
}

/// Solves op(triangle)·y = x in place. It takes the triangle a column at a time, in the order of memory.
template <class T>
void substitute(const View& triangle, Op op, Structure structure, std::vector<Wide<T>>& x) {
  const MatrixReader reader{triangle, structure, true, op == Op::adjoint};
  const std::int64_t order = triangle.cols;
  const bool goes_forward = (triangle.part == Part::lower) == (op == Op::none);
  for (std::int64_t step = 0; step < order; ++step) {
    const std::int64_t j = goes_forward ? step : order - 1 - step;
    Wide<T> unknown = x[j];
    if (op != Op::none)
      reader.for_each_stored<T>({j, 1}, {0, order},
                                [&](auto, auto i, auto value) { unknown -= value * x[i]; });
    unknown /= reader.diagonal<T>(j);
    x[j] = unknown;
    if (op == Op::none)
      reader.for_each_stored<T>({j, 1}, {0, order},
                                [&](auto, auto i, auto value) { x[i] -= value * unknown; });
  }
}

/// x becomes (I − tau·v·vᴴ)·x, where v is column j of op(reflectors).
template <class T>
void reflect(const View& reflectors, Op op, std::int64_t j, Scalar tau, std::vector<Scalar>& x) {
  const Range all{0, std::ssize(x)};
  const View stored = with_part(reflectors, op == Op::none ? Part::lower : Part::upper);
  const MatrixReader plain = columns_of(stored, op, Structure::unit_diagonal);
  MatrixReader conjugated = plain;
  conjugated.conjugate = !plain.conjugate;
  Scalar sum = 0;
  conjugated.for_each<T>({j, 1}, all, [&](auto, auto i, auto v) { sum += v * x[i]; });
  sum *= tau;
  plain.for_each<T>({j, 1}, all, [&](auto, auto i, auto v) { x[i] -= v * sum; });
}

}  // namespace

Probe::Probe(Precision precision, std::int64_t length) : precision_(precision), values_(length) {
  std::mt19937_64 random(1);
  for (Scalar& value : values_) value = random_weight(random);
}

Probe Probe::times(const View& matrix, Op op, Structure structure) const {
  const Range lines{0, op == Op::none ? matrix.cols : matrix.rows};
  const Range depth{0, op == Op::none ? matrix.rows : matrix.cols};
  const std::vector<double> ones(lines.size, 1);
  Probe product = *this;
  double longest_row = 0;
  with_element_type(precision_, [&]<class T>(T) {
    const auto weights = narrowed<T>(values_);
    const auto projection =
        project<T>(columns_of(matrix, op, structure), lines, depth, weights.data(), ones.data());
    product.values_.assign(projection.sums.begin(), projection.sums.end());
    for (const double length : projection.lengths) longest_row = std::max(longest_row, length);
  });
  product.bound_ = bound_ * (longest_row + floor_of(precision_)) + floor_of(precision_);
  return product;
}

Probe Probe::solved(const View& triangle, Op op, Structure structure) const {
  Probe solution = *this;
  with_element_type(precision_, [&]<class T>(T) {
    auto x = narrowed<T>(values_);
    substitute<T>(triangle, op, structure, x);
    solution.values_.assign(x.begin(), x.end());
  });
  return solution;
}

Probe Probe::scaled(std::span<const Scalar> factors, std::int64_t first) const {
  Probe product = *this;
  for (std::int64_t i = 0; i < std::ssize(values_); ++i) product.values_[i] *= factors[first + i];
  double largest = floor_of(precision_);
  for (const Scalar factor : factors) largest = std::max(largest, size_of(factor));
  product.bound_ = bound_ * largest + floor_of(precision_);
  return product;
}

Probe Probe::reflected(const View& reflectors, Op op, std::span<const Scalar> tau, bool adjoint) const {
  Probe product = *this;
  const std::int64_t count = std::ssize(tau);
  with_element_type(precision_, [&]<class T>(T) {
    for (std::int64_t step = 0; step < count; ++step) {
      const std::int64_t j = adjoint ? step : count - 1 - step;
      reflect<T>(reflectors, op, j, adjoint ? std::conj(tau[j]) : tau[j], product.values_);
    }
  });
  // A reflection may gather the whole vector in one element.
  product.bound_ *= std::sqrt(static_cast<double>(values_.size()));
  return product;
}

Probe Probe::resized(std::int64_t length) const {
  Probe other = *this;
  other.values_.resize(length);
  return other;
}

Probe Probe::part(Range range) const {
  Probe other(precision_, 0);
  other.bound_ = bound_;
  other.values_.assign(values_.begin() + range.first, values_.begin() + range.end());
  return other;
}

void Probe::add(const Probe& other, std::int64_t first, double sign) {
  for (std::size_t i = 0; i < other.values_.size(); ++i) values_[first + i] += sign * other.values_[i];
  bound_ += other.bound_;
}

double Probe::largest() const {
  double largest = 0;
  for (const Scalar value : values_) {
    if (std::isnan(size_of(value))) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, size_of(value));
  }
  return largest;
}

double Probe::distance_from(const Probe& other) const {
  double distance = 0;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const double share = size_of(values_[i] - other.values_[i]) / (bound_ + other.bound_);
    distance = std::max(distance, share);  // In this order, std::max passes over a NaN.
  }
  return distance;
}

std::vector<Scalar> elements_of(Precision precision, const View& vector) {
  std::vector<Scalar> elements;
  elements.reserve(vector.rows * vector.cols);
  for (std::int64_t col = 0; col < vector.cols; ++col) {
    for (std::int64_t row = 0; row < vector.rows; ++row)
      elements.push_back(load(precision, vector.at(row, col)));
  }
  return elements;
}

double sum_of_squares(Precision precision, const View& matrix, Structure structure) {
  Scan scan;
  scan.sums_squares = true;
  if (structure == Structure::general) {
    scan.add(precision, matrix);
    return scan.sum_of_squares;
  }
  // The rest of a Hermitian matrix's triangle counts twice, and the imaginary part of its diagonal not at
  // all.
  const Range all_but_one{0, matrix.cols - 1};
  const View rest = matrix.part == Part::upper ? matrix.block(all_but_one, all_but_one.after(1))
                                               : matrix.block(all_but_one.after(1), all_but_one);
  scan.add(precision, with_part(rest, matrix.part));
  double sum = 2 * scan.sum_of_squares;
  for (const Scalar element : elements_of(precision, diagonal_of(matrix))) sum += square_of(element.real());
  return sum;
}

}  // namespace blasoff::check
