// The two ends of the pipeline: tiles on their way to the device, and results on their way back.
#pragma once

#include <deque>

#include "execute/slot_order.h"
#include "execute/verifier.h"
#include "staging/copy_pool.h"
#include "staging/ring.h"

namespace blasoff {

/// Packs tiles into the ring a strip of columns at a time, and sends each strip when it is full.
class Uploads {
 public:
  Uploads(const DeviceRun& run, SlotOrder& slots, std::int64_t chunk_bytes);
  ~Uploads();

  /// The tile is not read until that many results are in the program's memory.
  /// A pinned one is sent as it lies.
  void add(const View& tile, std::int64_t slot, std::int64_t after_commits);
  /// Moves on whatever can, without blocking, and says whether anything did.
  bool advance(std::int64_t commits);

 private:
  struct Strip {
    View tile;
    Range cols;
    std::array<Use, 1> use{};
    Progress needs;
    std::int64_t after_commits = 0;
    Ring::Block block;
    CopyJob job;
    cuda::Ticket ticket = 0;

    bool is_pinned() const { return tile.location == Location::pinned; }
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
};

/// Brings results back whole, and commits each to the program's memory only once its event has succeeded.
class Downloads {
 public:
  /// `commit` holds the precision, beta and diagonal rule for every tile.
  /// With a `verifier`, a tile that it refuses is not committed, and ends the call.
  Downloads(const DeviceRun& run, SlotOrder& slots, const Copy& commit, Verifier* verifier);
  ~Downloads();

  /// A `direct` tile is pinned, and its old value is not needed, so the device writes it where it lies.
  void add(const Elements& elements, const View& host, const View& device, std::int64_t slot, bool direct);
  bool advance();

  bool idle() const { return results_.empty(); }
  std::int64_t added() const { return finished_ + std::ssize(results_); }
  std::int64_t finished() const { return finished_; }

 private:
  struct Result {
    View tile;
    View device;
    Elements elements;
    bool direct = false;
    std::array<Use, 1> use{};
    Progress needs;
    Ring::Block block;
    CopyJob job;
    cuda::Ticket ticket = 0;
  };

  bool request(Result& result);
  void commit(Result& result);

  const DeviceRun& run_;
  SlotOrder& slots_;
  Ring ring_;
  Copy commit_;
  Verifier* verifier_;
  std::deque<Result> results_;  ///< First those being committed, then those requested, then the rest.
  std::size_t committing_ = 0;
  std::size_t requested_ = 0;
  std::int64_t finished_ = 0;
};

}  // namespace blasoff
