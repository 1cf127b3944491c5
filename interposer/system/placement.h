// Keeping a device's threads and pinned memory on its own NUMA node, so that bytes cross between sockets at
// most once.
#pragma once

#include <sched.h>

#include <array>
#include <span>
#include <vector>

namespace blasoff {

/// The ids of this process's threads, or nothing if they cannot be listed.
std::vector<pid_t> threads_of_process();

class Placement {
 public:
  /// Notes the processors that the process started with. Must run before any library's constructor, since an
  /// OpenMP runtime's may bind the main thread.
  static void note_start();

  /// Any processor that the process may use: those of all its threads, and of its start if OpenMP binds them.
  Placement();
  /// The processors near a device, if the process may use at least `threads` / 2 of them. Otherwise as above.
  Placement(std::span<const int> near_processors, int threads);

  int processors() const { return CPU_COUNT_S(sizeof mask_, mask_.data()); }
  /// Binds the calling thread, which must be one of ours, to these processors. `enter` skips the system call
  /// if this placement was the last that the thread entered.
  void enter() const;
  void enter_once() const;

  /// While this lives, new pages come from the device's node. The program's own pages keep its policy.
  class NearMemory {
   public:
    explicit NearMemory(int node);
    ~NearMemory();
    NearMemory(const NearMemory&) = delete;
    NearMemory& operator=(const NearMemory&) = delete;

   private:
    bool is_set_ = false;
  };

 private:
  std::array<cpu_set_t, 8> mask_{};  ///< One cpu_set_t holds only 1024 processors.
};

}  // namespace blasoff
