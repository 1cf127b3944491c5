// The slots of device memory, and the order that work on each must keep.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "cuda/device.h"
#include "cuda/profiler.h"
#include "execute/timeline.h"
#include "plan/tiling.h"

namespace blasoff {

/// Uploads, steps and downloads are each issued in plan order, but each kind at its own pace.
enum class Stage : std::uint8_t { upload, compute, download };

/// A count of operations for each stage.
class Progress {
 public:
  std::int64_t& operator[](Stage stage) { return counts_[static_cast<std::size_t>(stage)]; }
  bool covers(const Progress& other) const {
    return std::ranges::equal(counts_, other.counts_, std::greater_equal{});
  }
  void include(const Progress& other) {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::ranges::max);
  }

 private:
  std::array<std::int64_t, 3> counts_{};
};

struct Use {
  std::int64_t slot;  ///< Negative: none.
  bool writes;
};

/// The work that one call has queued on one engine. Other calls wait behind it, so it is kept short.
class Backlog {
 public:
  bool has_room(cuda::Lanes& lanes) {
    // Either is ample to keep the engine busy.
    constexpr std::size_t ample_count = 8;
    constexpr double ample_seconds = 0.02;
    for (; entries_.size() >= ample_count && seconds_ > ample_seconds; entries_.pop_front()) {
      if (!lanes.reached(entries_.front().lane, entries_.front().ticket)) return false;
      seconds_ -= entries_.front().seconds;
    }
    return true;
  }

  void add(cuda::Lane lane, cuda::Ticket ticket, double seconds) {
    constexpr double least_seconds = 5e-6;
    seconds_ += entries_.emplace_back(Entry{lane, ticket, std::max(seconds, least_seconds)}).seconds;
  }

 private:
  struct Entry {
    cuda::Lane lane;
    cuda::Ticket ticket;
    double seconds;
  };

  std::deque<Entry> entries_;
  double seconds_ = 0;
};

class SlotOrder {
 public:
  /// With slots of 0 bytes there are none, and the caller keeps the order itself.
  SlotOrder(const DeviceRun& run, std::int64_t slot_bytes)
      : lanes_(run.lease.lanes()),
        watchdog_(run.watchdog),
        timeline_(run.options.settings.report_tiles ? std::make_optional<Timeline>(run) : std::nullopt),
        memory_(run.lease.device_memory().data()),
        slot_bytes_(slot_bytes),
        slots_(slot_bytes > 0 ? run.lease.device_memory().size() / slot_bytes : 0) {}

  /// Null unless tiles are reported.
  Timeline* timeline() { return timeline_ ? &*timeline_ : nullptr; }

  /// `tile` as it lies in a slot.
  View view(std::int64_t slot, View tile) const {
    if (slot < 0) return tile;
    tile.data = memory_ + slot * slot_bytes_;
    tile.ld = device_ld(tile.rows, tile.element_bytes);
    tile.layer_stride = tile.ld * tile.cols;
    tile.layer_table = nullptr;
    return tile;
  }

  /// Notes an operation, in plan order. It returns what must have been issued before this one may be.
  Progress plan(Stage stage, std::span<const Use> uses) {
    Progress needs;
    ++planned_[stage];
    for (const Use use : uses) {
      if (use.slot >= 0) needs.include(slots_[use.slot].planned);
    }
    for (const Use use : uses) {
      if (use.slot >= 0) slots_[use.slot].planned[stage] = planned_[stage];
    }
    return needs;
  }

  bool may_issue(Stage stage, const Progress& needs, cuda::Lane lane) {
    return issued_.covers(needs) && backlogs_[static_cast<std::size_t>(stage)].has_room(lanes_) &&
           lanes_.has_room(lane);
  }

  /// Queues `work` on a lane, behind everything on other lanes that it would conflict with. It returns the
  /// seconds that it should take.
  template <class Work>
  cuda::Ticket issue(Stage stage, cuda::Lane lane, std::span<const Use> uses, Work work) {
    for (const Use use : uses) {
      if (use.slot < 0) continue;
      const Slot& slot = slots_[use.slot];
      lanes_.wait(lane, slot.writer, slot.written);
      for (cuda::Lane reader = 0; use.writes && reader < cuda::lane_count; ++reader) {
        lanes_.wait(lane, reader, slot.read[reader]);
      }
    }
    constexpr std::array activities{Activity::upload, Activity::compute, Activity::download};
    const Activity activity = activities[static_cast<std::size_t>(stage)];
    const cuda::ProfilerRange range(name_of(activity));
    double seconds = 0;
    const auto queue = [&] { seconds = work(); };
    if (timeline_) {
      timeline_->time_on_device(activity, lane, queue);
    } else {
      queue();
    }
    const cuda::Ticket ticket = lanes_.mark(lane);
    watchdog_.expect(seconds);
    backlogs_[static_cast<std::size_t>(stage)].add(lane, ticket, seconds);
    for (const Use use : uses) {
      if (use.slot < 0) continue;
      Slot& slot = slots_[use.slot];
      if (use.writes) {
        slot = {slot.planned, lane, ticket, {}};
      } else {
        slot.read[lane] = ticket;
      }
    }
    ++issued_[stage];
    return ticket;
  }

 private:
  struct Slot {
    Progress planned;
    cuda::Lane writer = 0;
    cuda::Ticket written = 0;
    std::array<cuda::Ticket, cuda::lane_count> read{};
  };

  cuda::Lanes& lanes_;
  Watchdog& watchdog_;
  std::optional<Timeline> timeline_;
  std::byte* memory_;
  std::int64_t slot_bytes_;
  std::vector<Slot> slots_;
  std::array<Backlog, 3> backlogs_;  ///< By stage.
  Progress planned_;
  Progress issued_;
};

}  // namespace blasoff
