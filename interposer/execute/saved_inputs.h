// A copy of inputs that a LAPACK call overwrites. It is made while the device computes and the host has
// nothing to do, and lets a failure in the middle of writing back be undone.
#pragma once

#include <deque>
#include <memory>

#include "lapack/problem.h"
#include "staging/copy_pool.h"
#include "system/host_memory.h"

namespace blasoff {

class SavedInputs {
 public:
  /// Takes the memory, and copies nothing yet. Throws `std::bad_alloc` if the job has too little to spare.
  explicit SavedInputs(std::span<const View> inputs);

  /// Begins the copies. `finish` must follow, even after a failure.
  void start(CopyPool::Client& copies);
  void finish(CopyPool::Client& copies);
  /// Does the work of `start` and `finish` on the calling thread.
  void copy_now();

  /// Does nothing unless the copies were made.
  void restore() const;
  /// A view of the matrix as it was before the call: the saved copy if there is one, and else the matrix
  /// itself.
  View as_before(const View& matrix) const;
  lapack::Problem as_before(lapack::Problem problem) const;

 private:
  struct Saved {
    UntouchedMemory memory;
    Copy copy;
    CopyJob job;
  };

  HostMemoryClaim claim_;
  std::deque<Saved> saved_;
  bool has_copies_ = false;
};

}  // namespace blasoff
