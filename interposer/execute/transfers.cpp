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

void Uploads::add(const Copy& copy, const View& device, std::int64_t slot, std::int64_t after_commits) {
  const View& tile = copy.tile;
  const Axis strips = strips_of(tile, tile.location == Location::pinned ? most_tile_bytes : chunk_bytes_);
  for (std::int64_t i = 0; i < strips.count(); ++i) {
    Strip& strip = strips_.emplace_back();
    strip.copy = copy;
    strip.copy.cols = strips[i];
    strip.copy.staged_pitch = staged_pitch(tile);
    strip.device = device;
    strip.use = {Use{slot, true}};
    strip.needs = slots_.plan(Stage::upload, strip.use);
    strip.after_commits = after_commits;
  }
}

bool Uploads::retire_oldest() {
  if (sent_ == 0 || !run_.lease.streams().reached(cuda::upload_stream, strips_.front().event)) return false;
  ring_.give_back(strips_.front().block);
  strips_.pop_front();
  --sent_;
  --started_;
  ++retired_;
  return true;
}

std::int64_t Uploads::arrived() {
  while (retire_oldest()) {
  }
  return retired_;
}

bool Uploads::start_packing(Strip& strip) {
  if (strip.is_pinned()) return true;
  const auto block = ring_.take(strip.copy.bytes());
  if (!block) return false;
  strip.block = *block;
  strip.copy.staged = block->data;
  run_.copies.start(strip.job, strip.copy);
  return true;
}

void Uploads::send(Strip& strip) {
  if (!strip.is_pinned()) note(slots_, Activity::pack, strip.job);
  const View& tile = strip.copy.tile;
  const Range cols = strip.copy.cols;
  const cuda::Transfer transfer =
      strip.is_pinned() ? transfer_of(strip.device, cols, tile.at(0, cols.first), tile.pitch_bytes())
                        : staged_transfer(strip.device, cols, strip.block.data);
  strip.event = slots_.issue(Stage::upload, cuda::upload_stream, strip.use, [&] {
    run_.lease.streams().upload(transfer);
    return counted(run_, transfer, run_.outcome.bytes_to_device);
  });
}

bool Uploads::advance(std::int64_t commits) {
  // Strips in flight are retired only when their room is wanted, which saves polling.
  constexpr std::size_t most_in_flight = 256;
  bool moved = false;
  while (sent_ < started_ && strips_[sent_].job.done() &&
         slots_.may_issue(Stage::upload, strips_[sent_].needs, cuda::upload_stream)) {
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

Downloads::Downloads(const DeviceRun& run, SlotOrder& slots, std::span<std::byte> ring, Verifier* verifier)
    : run_(run), slots_(slots), ring_(ring), verifier_(verifier) {}

Downloads::~Downloads() { finish_jobs(run_.copies, results_); }

void Downloads::add(const Copy& commit, const View& device, const TileSource& source) {
  Result& result = results_.emplace_back();
  result.copy = commit;
  result.copy.staged_pitch = staged_pitch(commit.tile);
  result.device = device;
  result.source = source;
  result.use = {Use{source.slot, false}};
  result.needs = slots_.plan(Stage::download, result.use);
}

bool Downloads::request(Result& result) {
  if (!slots_.may_issue(Stage::download, result.needs, cuda::download_stream)) return false;
  Copy& copy = result.copy;
  const auto block = result.source.is_direct ? Ring::Block{} : ring_.take(copy.bytes());
  if (!block) return false;
  result.block = *block;
  copy.staged = block->data;
  const auto transfer_for = [&](Range cols) {
    if (result.source.is_direct)
      return transfer_of(result.device, cols, copy.tile.at(0, cols.first), copy.tile.pitch_bytes());
    return staged_transfer(result.device, cols,
                           copy.staged + (cols.first - copy.cols.first) * copy.staged_pitch);
  };
  result.event = slots_.issue(Stage::download, cuda::download_stream, result.use, [&] {
    double seconds = 0;
    const Axis strips{copy.cols.size, strips_of(result.device, most_tile_bytes).edge};
    for (std::int64_t i = 0; i < strips.count(); ++i) {
      const cuda::Transfer transfer = transfer_for(strips[i].after(copy.cols.first));
      run_.lease.streams().download(transfer);
      seconds += counted(run_, transfer, run_.outcome.bytes_to_host);
    }
    return seconds;
  });
  return true;
}

void Downloads::commit(Result& result) {
  if (result.source.is_direct) return;
  if (verifier_ != nullptr) {
    finish_jobs(run_.copies, results_);
    View staged = slots_.view(result.source.slot, result.copy.tile);
    staged.data = result.block.data;
    if (!verifier_->accepts(result.source.elements, staged))
      throw cuda::Error(Reason::verify_failed, "a result tile does not match its inputs", true);
  }
  run_.copies.start(result.job, result.copy);
}

bool Downloads::advance() {
  bool moved = false;
  while (committing_ > 0 && results_.front().job.done()) {
    if (!results_.front().source.is_direct) note(slots_, Activity::unpack, results_.front().job);
    ring_.give_back(results_.front().block);
    results_.pop_front();
    --committing_;
    --requested_;
    ++finished_;
    moved = true;
  }
  while (requested_ < results_.size() && request(results_[requested_])) {
    ++requested_;
    moved = true;
  }
  cuda::StreamSet& streams = run_.lease.streams();
  while (committing_ < requested_ && streams.reached(cuda::download_stream, results_[committing_].event)) {
    commit(results_[committing_]);
    ++committing_;
    ++run_.outcome.commits;
    moved = true;
  }
  return moved;
}

}  // namespace blasoff
