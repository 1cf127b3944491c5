// A random vector that is sent through a chain of matrices, with a bound on its size on the way. Two chains
// that are equal in exact arithmetic must give vectors that differ only by rounding.
#pragma once

#include "check/projection.h"

namespace blasoff::check {

class Probe {
 public:
  /// A random vector, which is the same in every run.
  Probe(Precision precision, std::int64_t length);

  /// op(matrix)·x.
  Probe times(const View& matrix, Op op = Op::none, Structure structure = Structure::general) const;
  /// op(triangle)⁻¹·x. It has no bound.
  Probe solved(const View& triangle, Op op = Op::none, Structure structure = Structure::general) const;
  /// Element i is multiplied by `factors[first + i]`. All of the factors count for the bound.
  Probe scaled(std::span<const Scalar> factors, std::int64_t first = 0) const;
  /// Times the product of the reflectors in the columns of op(reflectors), or its adjoint.
  Probe reflected(const View& reflectors, Op op, std::span<const Scalar> tau, bool adjoint = false) const;
  /// Cut short, or filled up with zeros.
  Probe resized(std::int64_t length) const;

  Probe part(Range range) const;
  /// These change the elements from `first` on. The bounds add up.
  void add(const Probe& other, std::int64_t first = 0, double sign = 1);
  void subtract(const Probe& other, std::int64_t first) { add(other, first, -1); }

  std::span<Scalar> values() { return values_; }
  double largest() const;
  /// The largest element, over the bound.
  double relative_size() const { return largest() / bound_; }
  /// The largest difference between the two vectors' elements, over the sum of their bounds. 0 if the bounds
  /// have overflowed.
  double distance_from(const Probe& other) const;

 private:
  Precision precision_;
  std::vector<Scalar> values_;
  double bound_ = 1;
};

/// The elements of a matrix that has one row or one column.
std::vector<Scalar> elements_of(Precision precision, const View& vector);

/// The sum of the squares of a matrix's elements.
double sum_of_squares(Precision precision, const View& matrix, Structure structure = Structure::general);

}  // namespace blasoff::check
