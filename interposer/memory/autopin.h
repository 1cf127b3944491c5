#pragma once

#include <atomic>

#include "base/fixed_list.h"
#include "blas/call.h"
#include "cuda/device.h"

namespace blasoff {

/// Registers what a call uploads, for as long as this lives, so that it needs no packing.
/// Memory that the driver refuses is packed as usual.
class Autopin {
 public:
  /// Marks the operands that it has pinned.
  Autopin(Call& call, const cuda::Context& context);
  ~Autopin();
  Autopin(const Autopin&) = delete;
  Autopin& operator=(const Autopin&) = delete;

  /// For a device that may hang, on which releasing would wait for ever.
  void abandon() { is_abandoned_ = true; }

  /// Memory that seems pinned may be another call's doing, and end with that call. It is the program's own
  /// only if `begun`, after the question, equals `ended` before it.
  static inline constinit std::atomic<std::uint64_t> begun = 0;
  static inline constinit std::atomic<std::uint64_t> ended = 0;

 private:
  const cuda::Context& context_;
  FixedList<std::byte*, 3> pinned_;
  bool is_abandoned_ = false;
};

}  // namespace blasoff
