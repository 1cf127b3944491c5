// Leaving the calling thread as we found it.
#pragma once

#include <cstdint>

#include "system/on_jump.h"

namespace blasoff {

/// A thread's rounding, flushing, traps and flags. <fenv.h> would need libm.
class FloatingPointState {
 public:
  /// The default, in which nothing traps.
  FloatingPointState();
  static FloatingPointState current();
  void install() const;
  bool rounds_to_nearest() const;

 private:
  std::uint64_t control_ = 0;
  std::uint64_t status_ = 0;
};

/// While this lives, our arithmetic has the default floating-point state and the thread cannot be cancelled.
/// Afterwards the floating-point state, the cancellation state and `errno` are as they were.
class CallerState {
 public:
  CallerState();
  ~CallerState();
  CallerState(const CallerState&) = delete;
  CallerState& operator=(const CallerState&) = delete;

  bool rounds_to_nearest() const { return programs_.rounds_to_nearest(); }

  /// The CPU BLAS runs between these two calls, in the program's own floating-point state. They are not a
  /// scoped object, because an xerbla may throw past them.
  static CallerState* hand_over();
  static void take_back(CallerState* state);

  void after_jump() const;

 private:
  FloatingPointState programs_ = FloatingPointState::current();
  CallerState* outer_;
  int errno_;
  int cancel_state_ = 0;
  OnJump on_jump_{*this};
};

}  // namespace blasoff
