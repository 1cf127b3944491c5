// One rule for the signs and phases of vectors, which LAPACK leaves open.
//
// A vector is turned so that its product with a fixed generic vector is real and positive. The sign of its
// largest element would not do: in a symmetric problem two elements tie, and rounding would choose between
// them.
#pragma once

#include <vector>

#include "lapack/recipe.h"

namespace blasoff::lapack {

/// For each column, the number of size 1 by which the rule multiplies it.
std::vector<Scalar> turns_of_columns(Precision precision, const View& vectors, const ColumnLoop& loop);
/// The same for each of these rows.
std::vector<Scalar> turns_of_rows(Precision precision, const View& vectors, Range rows);

void turn_columns(Precision precision, const View& vectors, const std::vector<Scalar>& turns,
                  const ColumnLoop& loop);
void turn_rows(Precision precision, const View& vectors, const std::vector<Scalar>& turns,
               const ColumnLoop& loop);

/// Applies the rule to each column, in one pass. Gives the numbers by which it multiplied them.
std::vector<Scalar> normalise_columns(Precision precision, const View& vectors, const ColumnLoop& loop);

}  // namespace blasoff::lapack
