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
class StageCounts {
 public:
  std::int64_t& operator[](Stage stage) { return counts_[static_cast<std::size_t>(stage)]; }
  bool covers(const StageCounts& other) const {
    return std::ranges::equal(counts_, other.counts_, std::greater_equal{});
  }
  void include(const StageCounts& other) {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::ranges::max);
  }

 private:
  std::array<std::int64_t, 3> counts_{};
};

struct Use {
  std::int64_t slot;  ///< Negative if the operand has no slot.
  bool writes;
};

/// The work that one call has queued on one of the GPU's engines. Other calls wait behind that work, so the
/// backlog is kept short.
class Backlog {
 public:
  bool has_room(cuda::StreamSet& streams) {
    // Either of these amounts is ample to keep the engine busy.
    constexpr std::size_t ample_count = 8;
    constexpr double ample_seconds = 0.02;
    while (entries_.size() >= ample_count && seconds_ > ample_seconds) {
      if (!streams.reached(entries_.front().stream, entries_.front().event)) return false;
      seconds_ -= entries_.front().seconds;
      entries_.pop_front();
    }
    return true;
  }

  void add(cuda::StreamId stream, cuda::Event event, double seconds) {
    constexpr double least_seconds = 5e-6;
    const Entry entry{stream, event, std::max(seconds, least_seconds)};
    entries_.push_back(entry);
    seconds_ += entry.seconds;
  }

 private:
  struct Entry {
    cuda::StreamId stream;
    cuda::Event event;
    double seconds;
  };

  std::deque<Entry> entries_;
  double seconds_ = 0;
};

class SlotOrder {
 public:
  /// If `slot_bytes` is 0 there are no slots, and the caller keeps the order itself.
  SlotOrder(const DeviceRun& run, std::int64_t slot_bytes)
      : streams_(run.lease.streams()),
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

  /// Notes an operation, in plan order. Returns how many operations of each stage must be issued before it.
  StageCounts plan(Stage stage, std::span<const Use> uses) {
    StageCounts needs;
    ++planned_[stage];
    for (const Use use : uses) {
      if (use.slot >= 0) needs.include(slots_[use.slot].planned);
    }
    for (const Use use : uses) {
      if (use.slot >= 0) slots_[use.slot].planned[stage] = planned_[stage];
    }
    return needs;
  }

  bool may_issue(Stage stage, const StageCounts& needs, cuda::StreamId stream) {
    return issued_.covers(needs) && backlogs_[static_cast<std::size_t>(stage)].has_room(streams_) &&
           streams_.has_room(stream);
  }

  /// Queues `work` on a stream, behind everything on other streams that it would conflict with. `work`
  /// returns the seconds that it should take on the device.
  template <class Work>
  cuda::Event issue(Stage stage, cuda::StreamId stream, std::span<const Use> uses, Work work) {
    for (const Use use : uses) {
      if (use.slot < 0) continue;
      const Slot& slot = slots_[use.slot];
      streams_.wait(stream, slot.writer, slot.written);
      for (cuda::StreamId reader = 0; use.writes && reader < cuda::stream_count; ++reader) {
        streams_.wait(stream, reader, slot.read[reader]);
      }
    }
    constexpr std::array activities{Activity::upload, Activity::compute, Activity::download};
    const Activity activity = activities[static_cast<std::size_t>(stage)];
    const cuda::ProfilerRange range(name_of(activity));
    double seconds = 0;
    const auto queue = [&] { seconds = work(); };
    if (timeline_) {
      timeline_->time_on_device(activity, stream, queue);
    } else {
      queue();
    }
    const cuda::Event event = streams_.record(stream);
    watchdog_.expect(seconds);
    backlogs_[static_cast<std::size_t>(stage)].add(stream, event, seconds);
    for (const Use use : uses) {
      if (use.slot < 0) continue;
      Slot& slot = slots_[use.slot];
      if (use.writes) {
        slot = {slot.planned, stream, event, {}};
      } else {
        slot.read[stream] = event;
      }
    }
    ++issued_[stage];
    return event;
  }

 private:
  struct Slot {
    StageCounts planned;
    cuda::StreamId writer = 0;
    cuda::Event written = 0;
    std::array<cuda::Event, cuda::stream_count> read{};
  };

  cuda::StreamSet& streams_;
  Watchdog& watchdog_;
  std::optional<Timeline> timeline_;
  std::byte* memory_;
  std::int64_t slot_bytes_;
  std::vector<Slot> slots_;
  std::array<Backlog, 3> backlogs_;  ///< By stage.
  StageCounts planned_;
  StageCounts issued_;
};

}  // namespace blasoff
