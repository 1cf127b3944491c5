// Cuts matrices of any size into pieces for `Uploads` and `Downloads`, for work that has no slots of tiles.
#pragma once

#include "execute/transfers.h"
#include "lapack/recipe.h"

namespace blasoff {

/// Its destructor waits for the host's copies that have begun, but not for the device.
class MatrixCopier {
 public:
  /// If the lease has only an upload ring, downloads use that too, and the two must not be under way at once.
  MatrixCopier(const DeviceRun& run, Precision precision, std::int64_t chunk_bytes);

  /// The bytes of the largest piece that a matrix is cut into.
  static std::int64_t largest_piece(const View& host, std::int64_t chunk_bytes);

  /// The same, for any block of that matrix.
  static std::int64_t largest_piece_within(const View& host, std::int64_t chunk_bytes);

  /// Each queues a transfer, and gives the number to pass to `has_uploaded` or `has_downloaded`.
  std::int64_t upload(const lapack::MatrixTransfer& transfer);
  std::int64_t download(const lapack::MatrixTransfer& transfer);
  bool has_uploaded(std::int64_t number) { return uploads_.arrived() >= number; }
  bool has_downloaded(std::int64_t number) const { return downloads_.finished() >= number; }

  /// How many of the first columns have reached `host`, whose download is under way. It may count too few.
  std::int64_t downloaded_columns(const View& host) const;

  /// Moves on whatever can, without blocking, and says whether anything did.
  bool advance();
  /// Returns when everything has arrived.
  void finish();

  /// Null unless tiles are reported.
  Timeline* timeline() { return order_.timeline(); }

 private:
  template <class Visitor>
  void for_each_band(const lapack::MatrixTransfer& transfer, Direction direction, Visitor visit) const;

  const DeviceRun& run_;
  Precision precision_;
  std::int64_t chunk_bytes_;
  SlotOrder order_;
  Uploads uploads_;
  Downloads downloads_;
};

}  // namespace blasoff
