#include "execute/shipper.h"

#include "execute/strips.h"

namespace blasoff {

namespace {

/// A very tall matrix is cut across too. A triangle lies within the first band.
Axis bands_of(const View& matrix, std::int64_t chunk_bytes) {
  const std::int64_t rows =
      std::max(chunk_bytes / matrix.element_bytes, matrix.part == Part::full ? 1 : matrix.cols);
  return {matrix.rows, std::min(rows, matrix.rows)};
}

}  // namespace

Shipper::~Shipper() { finish_jobs(run_.copies, pieces_); }

std::int64_t Shipper::largest_piece(const Shipment& shipment, std::int64_t chunk_bytes) {
  const View band = shipment.host.block(bands_of(shipment.host, chunk_bytes)[0], {0, shipment.host.cols});
  return staged_pitch(band) * strips_of(band, chunk_bytes)[0].size;
}

void Shipper::add(const Shipment& shipment, std::int64_t chunk_bytes, std::atomic<double>* largest) {
  if (shipment.host.empty()) return;
  const Axis bands = bands_of(shipment.host, chunk_bytes);
  const auto band_of = [&](const View& matrix, std::int64_t i) {
    View band = matrix.block(bands[i], {0, shipment.host.cols});
    if (i == 0) band.part = shipment.host.part;
    return band;
  };
  const Axis strips = strips_of(band_of(shipment.host, 0), chunk_bytes);
  for (std::int64_t j = 0; j < strips.count(); ++j) {
    for (std::int64_t i = 0; i < bands.count(); ++i) {
      const View host = band_of(shipment.host, i);
      Piece& piece = pieces_.emplace_back();
      piece.device = band_of(shipment.device, i);
      piece.copy = {.tile = host,
                    .cols = strips[j],
                    .staged_pitch = staged_pitch(host),
                    .precision = precision_,
                    .real_diagonal = shipment.has_real_diagonal && i == 0,
                    .largest = largest};
    }
  }
}

void Shipper::cross_link(Piece& piece, cuda::Lane lane) {
  cuda::Lanes& lanes = run_.lease.lanes();
  const Copy& copy = piece.copy;
  const cuda::Transfer transfer = staged_transfer(piece.device, copy.cols, copy.staged);
  const bool is_up = lane == cuda::upload_lane;
  const auto queue = [&] { is_up ? lanes.upload(transfer) : lanes.download(transfer); };
  timeline_ != nullptr ? timeline_->time_on_device(is_up ? Activity::upload : Activity::download, lane, queue)
                       : queue();
  run_.watchdog.expect(
      counted(run_, transfer, is_up ? run_.outcome.bytes_to_device : run_.outcome.bytes_to_host));
  piece.ticket = lanes.mark(lane);
}

// Each piece takes two stages, the copy and the link, in the order that its direction gives.
void Shipper::ship(Direction direction) {
  const bool is_up = direction == Direction::pack;
  const cuda::Lane lane = is_up ? cuda::upload_lane : cuda::download_lane;
  cuda::Lanes& lanes = run_.lease.lanes();
  Ring ring(run_.lease.upload_ring());
  const auto can_start = [&](bool is_copy) { return is_copy || lanes.has_room(lane); };
  const auto start = [&](Piece& piece, bool is_copy) {
    is_copy ? run_.copies.start(piece.job, piece.copy) : cross_link(piece, lane);
  };
  const auto has_ended = [&](const Piece& piece, bool is_copy) {
    return is_copy ? piece.job.done() : lanes.reached(lane, piece.ticket);
  };
  std::size_t begun = 0;
  std::size_t halfway = 0;
  for (Backoff backoff; !pieces_.empty();) {
    run_.options.throw_if_stopped();
    const auto block =
        begun < pieces_.size() && can_start(is_up) ? ring.take(pieces_[begun].copy.bytes()) : std::nullopt;
    if (block) {
      Piece& piece = pieces_[begun++];
      piece.block = *block;
      piece.copy.staged = block->data;
      piece.copy.direction = direction;
      start(piece, is_up);
    } else if (halfway < begun && has_ended(pieces_[halfway], is_up) && can_start(!is_up)) {
      start(pieces_[halfway++], !is_up);
    } else if (halfway > 0 && has_ended(pieces_.front(), !is_up)) {
      const Piece& piece = pieces_.front();
      if (timeline_ != nullptr)
        timeline_->add_on_host(is_up ? Activity::pack : Activity::unpack, piece.job.started(),
                               piece.job.ended());
      ring.give_back(piece.block);
      pieces_.pop_front();
      --begun;
      --halfway;
    } else if (!run_.copies.help()) {
      run_.watchdog.check();
      backoff.pause();
      continue;
    }
    backoff.reset();
  }
}

}  // namespace blasoff
