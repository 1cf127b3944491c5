#include "execute/matrix_copier.h"

#include "execute/strips.h"

namespace blasoff {
namespace {

/// Cuts a very tall matrix into bands of rows. A triangle lies within the first band.
Axis bands_of(const View& matrix, std::int64_t chunk_bytes) {
  const std::int64_t least_rows = matrix.part == Part::full ? 1 : matrix.cols;
  const std::int64_t rows = std::max(chunk_bytes / matrix.element_bytes, least_rows);
  return {matrix.rows, std::min(rows, matrix.rows)};
}

View band_of(const View& matrix, Range rows, Range cols, Part part) {
  return with_part(matrix.block(rows, cols), rows.first == 0 ? part : Part::full);
}

}  // namespace

MatrixCopier::MatrixCopier(const DeviceRun& run, Precision precision, std::int64_t chunk_bytes)
    : run_(run),
      precision_(precision),
      chunk_bytes_(chunk_bytes),
      order_(run, 0),
      uploads_(run, order_, chunk_bytes),
      downloads_(run, order_,
                 run.lease.download_ring().empty() ? run.lease.upload_ring() : run.lease.download_ring()) {}

std::int64_t MatrixCopier::largest_piece(const View& host, std::int64_t chunk_bytes) {
  if (host.empty()) return 0;
  const View band = host.block(bands_of(host, chunk_bytes)[0], {0, host.cols});
  // A shorter last band has more columns in each piece, and so may come nearer to a whole chunk.
  if (band.rows < host.rows) return std::max(chunk_bytes, staged_pitch(band));
  return staged_pitch(band) * strips_of(band, chunk_bytes)[0].size;
}

std::int64_t MatrixCopier::largest_piece_within(const View& host, std::int64_t chunk_bytes) {
  const View band = host.block(bands_of(host, chunk_bytes)[0], {0, host.cols});
  return std::max(staged_pitch(band), std::min(chunk_bytes, staged_pitch(host) * host.cols));
}

template <class Visitor>
void MatrixCopier::for_each_band(const lapack::MatrixTransfer& transfer, Direction direction,
                                 Visitor visit) const {
  const View& host = transfer.host;
  const Range device_cols = transfer.columns != nullptr ? *transfer.columns : Range{0, host.cols};
  if (host.empty() || device_cols.size == 0) return;
  const Axis bands = bands_of(host, chunk_bytes_);
  for (std::int64_t i = 0; i < bands.count(); ++i) {
    const Copy copy{.direction = direction,
                    .tile = band_of(host, bands[i], {0, device_cols.size}, host.part),
                    .precision = precision_,
                    .real_diagonal = transfer.has_real_diagonal && i == 0,
                    .scan = transfer.scan};
    visit(copy, band_of(transfer.device, bands[i], device_cols, host.part));
  }
}

std::int64_t MatrixCopier::upload(const lapack::MatrixTransfer& transfer) {
  for_each_band(transfer, Direction::pack,
                [&](const Copy& copy, const View& device) { uploads_.add(copy, device); });
  return uploads_.added();
}

std::int64_t MatrixCopier::download(const lapack::MatrixTransfer& transfer) {
  for_each_band(transfer, Direction::unpack, [&](Copy copy, const View& device) {
    const Axis strips = strips_of(copy.tile, chunk_bytes_);
    for (std::int64_t i = 0; i < strips.count(); ++i) {
      copy.cols = strips[i];
      downloads_.add(copy, device);
    }
  });
  return downloads_.added();
}

std::int64_t MatrixCopier::downloaded_columns(const View& host) const {
  const Copy* next = downloads_.first_unfinished();
  return next != nullptr && next->tile == host ? next->cols.first : 0;
}

bool MatrixCopier::advance() {
  const bool has_sent = uploads_.advance();
  const bool has_fetched = downloads_.advance();
  return has_sent || has_fetched || run_.copies.help();
}

void MatrixCopier::finish() {
  Backoff backoff;
  while (!downloads_.idle() || !has_uploaded(uploads_.added())) {
    run_.options.throw_if_stopped();
    if (advance()) {
      backoff.reset();
    } else {
      run_.watchdog.check();
      backoff.pause();
    }
  }
}

}  // namespace blasoff
