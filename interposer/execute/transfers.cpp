#include "execute/transfers.h"

#include "execute/strips.h"

namespace blasoff {
namespace {

void note(SlotOrder& slots, Activity activity, const CopyJob& job) {
  if (Timeline* timeline = slots.timeline()) timeline->add_on_host(activity, job.started(), job.ended());
}

}  // namespace

Uploads::Uploads(const DeviceRun& run, SlotOrder& slots, std::int64_t chunk_bytes)
    : run_(run), slots_(slots), ring_(run.lease.upload_ring()), chunk_bytes_(chunk_bytes) {}

Uploads::~Uploads() { finish_jobs(run_.copies, strips_); }

void Uploads::add(const View& tile, std::int64_t slot, std::int64_t after_commits) {
  const Axis strips = strips_of(tile, tile.location == Location::pinned ? most_tile_bytes : chunk_bytes_);
  for (std::int64_t i = 0; i < strips.count(); ++i) {
    Strip& strip = strips_.emplace_back();
    strip.tile = tile;
    strip.cols = strips[i];
    strip.use = {Use{slot, true}};
    strip.needs = slots_.plan(Stage::upload, strip.use);
    strip.after_commits = after_commits;
  }
}

bool Uploads::retire_oldest() {
  if (sent_ == 0 || !run_.lease.lanes().reached(cuda::upload_lane, strips_.front().ticket)) return false;
  ring_.give_back(strips_.front().block);
  strips_.pop_front();
  --sent_;
  --started_;
  return true;
}

bool Uploads::start_packing(Strip& strip) {
  if (strip.is_pinned()) return true;
  Copy copy{.tile = strip.tile, .cols = strip.cols, .staged_pitch = staged_pitch(strip.tile)};
  const auto block = ring_.take(copy.bytes());
  if (!block) return false;
  strip.block = *block;
  copy.staged = block->data;
  run_.copies.start(strip.job, copy);
  return true;
}

void Uploads::send(Strip& strip) {
  if (!strip.is_pinned()) note(slots_, Activity::pack, strip.job);
  const View on_device = slots_.view(strip.use[0].slot, strip.tile);
  const cuda::Transfer transfer =
      strip.is_pinned()
          ? transfer_of(on_device, strip.cols, strip.tile.at(0, strip.cols.first), strip.tile.pitch_bytes())
          : staged_transfer(on_device, strip.cols, strip.block.data);
  strip.ticket = slots_.issue(Stage::upload, cuda::upload_lane, strip.use, [&] {
    run_.lease.lanes().upload(transfer);
    return counted(run_, transfer, run_.outcome.bytes_to_device);
  });
}

bool Uploads::advance(std::int64_t commits) {
  // Strips in flight are retired only when their room is wanted, which saves polling.
  constexpr std::size_t most_in_flight = 256;
  bool moved = false;
  while (sent_ < started_ && strips_[sent_].job.done() &&
         slots_.may_issue(Stage::upload, strips_[sent_].needs, cuda::upload_lane)) {
    send(strips_[sent_]);
    ++sent_;
    moved = true;
  }
  while (started_ < strips_.size() && strips_[started_].after_commits <= commits) {
    if (started_ < most_in_flight && start_packing(strips_[started_])) {
      ++started_;
    } else if (!retire_oldest()) {
      break;
    }
    moved = true;
  }
  return moved;
}

Downloads::Downloads(const DeviceRun& run, SlotOrder& slots, const Copy& commit, Verifier* verifier)
    : run_(run), slots_(slots), ring_(run.lease.download_ring()), commit_(commit), verifier_(verifier) {}

Downloads::~Downloads() { finish_jobs(run_.copies, results_); }

void Downloads::add(const Elements& elements, const View& host, const View& device, std::int64_t slot,
                    bool direct) {
  Result& result = results_.emplace_back();
  result.tile = host;
  result.device = device;
  result.elements = elements;
  result.direct = direct;
  result.use = {Use{slot, false}};
  result.needs = slots_.plan(Stage::download, result.use);
}

bool Downloads::request(Result& result) {
  if (!slots_.may_issue(Stage::download, result.needs, cuda::download_lane)) return false;
  const View& on_device = result.device;
  const std::int64_t pitch = staged_pitch(result.tile);
  const auto block = result.direct ? Ring::Block{} : ring_.take(pitch * on_device.all_cols());
  if (!block) return false;
  result.block = *block;
  result.ticket = slots_.issue(Stage::download, cuda::download_lane, result.use, [&] {
    double seconds = 0;
    const Axis strips = strips_of(on_device, most_tile_bytes);
    for (std::int64_t i = 0; i < strips.count(); ++i) {
      const Range cols = strips[i];
      const auto transfer =
          result.direct
              ? transfer_of(on_device, cols, result.tile.at(0, cols.first), result.tile.pitch_bytes())
              : staged_transfer(on_device, cols, block->data + cols.first * pitch);
      run_.lease.lanes().download(transfer);
      seconds += counted(run_, transfer, run_.outcome.bytes_to_host);
    }
    return seconds;
  });
  return true;
}

void Downloads::commit(Result& result) {
  if (result.direct) return;
  if (verifier_ != nullptr) {
    finish_jobs(run_.copies, results_);
    View staged = slots_.view(result.use[0].slot, result.tile);
    staged.data = result.block.data;
    if (!verifier_->accepts(result.elements, staged))
      throw cuda::Error(Reason::verify_failed, "a result tile does not match its inputs", true);
  }
  Copy copy = commit_;
  copy.tile = result.tile;
  copy.cols = {0, result.tile.all_cols()};
  copy.staged = result.block.data;
  copy.staged_pitch = staged_pitch(result.tile);
  copy.real_diagonal = commit_.real_diagonal && result.tile.part != Part::full;
  run_.copies.start(result.job, copy);
}

bool Downloads::advance() {
  bool moved = false;
  for (; committing_ > 0 && results_.front().job.done(); moved = true) {
    if (!results_.front().direct) note(slots_, Activity::unpack, results_.front().job);
    ring_.give_back(results_.front().block);
    results_.pop_front();
    --committing_;
    --requested_;
    ++finished_;
  }
  for (; requested_ < results_.size() && request(results_[requested_]); moved = true) ++requested_;
  for (; committing_ < requested_ &&
         run_.lease.lanes().reached(cuda::download_lane, results_[committing_].ticket);
       moved = true) {
    commit(results_[committing_]);
    ++committing_;
    ++run_.outcome.commits;
  }
  return moved;
}

}  // namespace blasoff
