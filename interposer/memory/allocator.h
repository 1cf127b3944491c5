// Hands out one device's streams and memory to the calls that share it, within one budget.
//
// Freeing waits for all the work on the device, the program's own too. So memory is freed only when no lease
// is out, and with no lock held.
#pragma once

#include <functional>
#include <mutex>

#include "memory/arena.h"
#include "plan/devices.h"
#include "plan/memory_need.h"
#include "system/futex.h"

namespace blasoff {

class DeviceAllocator;

/// What one call holds on one device. No work may be queued on its streams when it ends, unless the allocator
/// has been closed.
class Lease {
 public:
  /// Waits its turn, and lets `check` end the wait by throwing. Throws `out_of_memory` only if no other call
  /// is in the way.
  Lease(
      DeviceAllocator& allocator, const MemoryNeed& need, const std::function<void()>& check = [] {});
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  DeviceAllocator& allocator() const { return allocator_; }
  const cuda::Context& context() const;
  cuda::StreamSet& streams() const { return *pooled_->streams; }

  std::span<std::byte> workspace() const { return device_.first(workspace_bytes_); }
  std::span<std::byte> device_memory() const { return device_.subspan(workspace_bytes_); }
  std::span<std::byte> upload_ring() const { return pinned_.first(upload_bytes_); }
  std::span<std::byte> download_ring() const { return pinned_.subspan(upload_bytes_); }

 private:
  friend class DeviceAllocator;

  struct PooledStreams {
    std::unique_ptr<cuda::StreamSet> streams;
    bool is_lent = false;
  };

  DeviceAllocator& allocator_;
  std::uint64_t number_ = 0;  ///< In the order of arrival.
  PooledStreams* pooled_ = nullptr;
  std::span<std::byte> device_;
  std::span<std::byte> pinned_;
  std::int64_t workspace_bytes_;
  std::int64_t upload_bytes_;
};

class DeviceAllocator {
 public:
  DeviceAllocator(std::unique_ptr<cuda::Context> context, const DeviceBudget& budget);

  const cuda::Context& context() const { return *context_; }

  /// Retires the device: no lease is made, and nothing is freed, from now on.
  void close(const cuda::Error& cause);
  void throw_if_closed() const;
  /// Frees the device memory, pinned memory and handles, unless a call is using them.
  void release_if_idle() noexcept;

 private:
  friend class Lease;

  void lend(Lease& lease, const MemoryNeed& need, const std::function<void()>& check);
  bool is_turn_of(const Lease& lease) const;
  std::int64_t spare_device_bytes(std::int64_t reusable) const;
  std::int64_t units_when_alone(const MemoryNeed& need) const;
  std::int64_t units_beside_others(const MemoryNeed& need) const;
  bool is_alone() const { return lent_.empty() && freeing_threads_ == 0; }
  bool is_idle() const;
  void destroy_handles(std::unique_lock<std::mutex>& lock, Lease::PooledStreams& pooled);
  bool make_room(std::unique_lock<std::mutex>& lock, const Lease& lease, const MemoryNeed& need,
                 bool lets_others_pass);
  void free_blocks(std::unique_lock<std::mutex>& lock, Location location);
  bool try_to_lend(Lease& lease, const MemoryNeed& need);
  Lease::PooledStreams& idle_streams();
  void take_back(Lease& lease) noexcept;
  void announce_change();
  void await_change(std::unique_lock<std::mutex>& lock, const std::function<void()>& check);

  const std::unique_ptr<cuda::Context> context_;
  const DeviceBudget budget_;
  FutexWord changes_ = 0;
  std::atomic<bool> is_closed_ = false;

  std::mutex mutex_;                  ///< Guards the rest.
  std::optional<cuda::Error> cause_;  ///< Written before `is_closed_` is set.
  Arena device_;
  Arena pinned_;
  int freeing_threads_ = 0;
  std::int64_t device_bytes_being_freed_ = 0;  ///< They still count against the budget.
  std::vector<std::unique_ptr<Lease::PooledStreams>> pooled_streams_;
  std::uint64_t arrivals_ = 0;
  // The leases' numbers, the lowest first.
  std::vector<std::uint64_t> waiting_;
  std::vector<std::uint64_t> lent_;
};

inline const cuda::Context& Lease::context() const { return allocator_.context(); }

}  // namespace blasoff
