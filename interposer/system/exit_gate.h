// Keeping every thread out of CUDA while an exiting process tears CUDA down.
#pragma once

#include <array>
#include <atomic>

#include "system/on_jump.h"

namespace blasoff {

class ExitGate {
 public:
  /// `exit` waits until no pass is held. A pass's holder may enter CUDA if it then finds the gate open.
  class Pass {
   public:
    explicit Pass(ExitGate& gate);
    ~Pass() { after_jump(); }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    void after_jump();

   private:
    ExitGate& gate_;
    OnJump on_jump_{*this};
  };

  /// Has `exit` close the gate before it runs the handlers that CUDA has registered so far.
  void arm();
  /// cuBLAS registers more exit handlers when it first needs each kind of kernel, so the first kernel of each
  /// kind arms the gate again. `kind` is any hash.
  void arm_after(std::size_t kind);
  /// For the main thread, as it begins to exit and before any handler. All other threads' offloads stop for
  /// good, even one that is just now making cuBLAS register a handler.
  void stop_other_threads();

  bool is_closed() const { return closed_; }
  /// An offload for the calling thread watches one of these flags, and stops when it is set. `last_stop_flag`
  /// is set later, and is for work that only a GPU can finish.
  const std::atomic<bool>& stop_flag() const;
  const std::atomic<bool>& last_stop_flag() const { return closed_; }
  /// `exit` is not to wait for this many more passes, whose threads are stuck on a device that hangs.
  void write_off(int passes) { passes_ -= passes; }

  /// The threads that held passes are not in the child.
  void after_fork() { passes_ = 0; }

 private:
  void close();
  void wait_for_passes() const;

  std::atomic<bool> closed_ = false;
  std::atomic<bool> others_stop_ = false;
  std::atomic<int> passes_ = 0;
  std::array<std::atomic<bool>, 4093> kinds_seen_{};
};

}  // namespace blasoff
