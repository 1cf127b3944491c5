// The transfers of BLAS and LAPACK calls alike: tiles on their way to the device, and results on their way
// back.
#pragma once

#include <deque>

#include "execute/slot_order.h"
#include "execute/verifier.h"
#include "staging/copy_pool.h"
#include "staging/ring.h"

namespace blasoff {

inline constexpr std::int64_t no_slot = -1;

/// Packs tiles into the ring a strip of columns at a time, and sends each strip when it is full.
class Uploads {
 public:
  Uploads(const DeviceRun& run, SlotOrder& slots, std::int64_t chunk_bytes);
  ~Uploads();

  /// Queues the upload of all of `copy.tile`. A pinned tile is sent as it lies, with no packing. The tile is
  /// not read until `after_commits` results are in the program's memory.
  void add(const Copy& copy, const View& device, std::int64_t slot = no_slot, std::int64_t after_commits = 0);
  /// Moves on whatever can, without blocking, and says whether anything did.
  bool advance(std::int64_t commits = 0);

  /// These count strips. `arrived` asks the device.
  std::int64_t added() const { return retired_ + std::ssize(strips_); }
  std::int64_t arrived();

 private:
  struct Strip {
    Copy copy;
    View device;
    std::array<Use, 1> use{};
    StageCounts needs;
    std::int64_t after_commits = 0;
    Ring::Block block;
    CopyJob job;
    cuda::Event event = 0;

    bool is_pinned() const { return copy.tile.location == Location::pinned; }
  };

  bool start_packing(Strip& strip);
  void send(Strip& strip);
  bool retire_oldest();

  const DeviceRun& run_;
  SlotOrder& slots_;
  Ring ring_;
  std::int64_t chunk_bytes_;
  std::deque<Strip> strips_;  ///< First those sent, then those being packed, then the rest.
  std::size_t sent_ = 0;
  std::size_t started_ = 0;
  std::int64_t retired_ = 0;
};

/// Brings results back whole, and commits each to the program's memory only once its event has succeeded.
class Downloads {
 public:
  /// With a `verifier`, a tile that it refuses is not committed, and ends the call.
  Downloads(const DeviceRun& run, SlotOrder& slots, std::span<std::byte> ring, Verifier* verifier = nullptr);
  ~Downloads();

  /// Where a tile of a level-3 call comes from.
  struct TileSource {
    std::int64_t slot;
    Elements elements;  ///< For the verifier.
    /// The tile is pinned and its old value is not needed, so the device writes it where it lies.
    bool is_direct;
  };

  /// `commit.cols` must fit in half of the ring.
  void add(const Copy& commit, const View& device, const TileSource& source = {no_slot, {}, false});
  bool advance();

  bool idle() const { return results_.empty(); }
  std::int64_t added() const { return finished_ + std::ssize(results_); }
  std::int64_t finished() const { return finished_; }
  /// The oldest download that has not been committed, or null.
  const Copy* first_unfinished() const { return idle() ? nullptr : &results_.front().copy; }

 private:
  struct Result {
    Copy copy;
    View device;
    TileSource source;
    std::array<Use, 1> use{};
    StageCounts needs;
    Ring::Block block;
    CopyJob job;
    cuda::Event event = 0;
  };

  bool request(Result& result);
  void commit(Result& result);

  const DeviceRun& run_;
  SlotOrder& slots_;
  Ring ring_;
  Verifier* verifier_;
  std::deque<Result> results_;  ///< First those being committed, then those requested, then the rest.
  std::size_t committing_ = 0;
  std::size_t requested_ = 0;
  std::int64_t finished_ = 0;
};

}  // namespace blasoff
