// Moving a tile's columns between the program's memory and staging.
#pragma once

#include "blas/scalar.h"
#include "blas/scan.h"
#include "blas/view.h"

namespace blasoff {

enum class Direction : std::uint8_t { pack, unpack };

struct Copy {
  Direction direction = Direction::pack;
  View tile;     ///< In the program's memory. Only its referenced part is touched.
  Range cols{};  ///< Among `tile.all_cols()`.
  /// Laid out as on the device, from row 0 of the first of `cols`.
  std::byte* staged = nullptr;
  std::int64_t staged_pitch = 0;

  /// Unpacking gives staged + beta·old, so the old result never has to be uploaded.
  Precision precision = Precision::d;
  Scalar beta = 0;
  bool real_diagonal = false;
  Scan* scan = nullptr;  ///< If set, it is given every number that is copied.

  std::int64_t bytes() const { return cols.size * staged_pitch; }
};

/// Does the part of `copy` that lies in these columns of the tile.
void copy_columns(const Copy& copy, Range cols);

}  // namespace blasoff
