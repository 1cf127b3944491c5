#include "system/caller_state.h"

#include <cerrno>
#include <utility>

namespace blasoff {
namespace {

constinit thread_local CallerState* innermost = nullptr;

}  // namespace

#ifdef __x86_64__

// We use no x87 instruction, and `fesetround` sets both units.
FloatingPointState::FloatingPointState() : control_(0x1f80) {}

FloatingPointState FloatingPointState::current() {
  std::uint32_t word = 0;
  asm volatile("stmxcsr %0" : "=m"(word) : : "memory");
  FloatingPointState state;
  state.control_ = word;
  return state;
}

void FloatingPointState::install() const {
  const std::uint32_t word = control_ | status_;
  asm volatile("ldmxcsr %0" : : "m"(word) : "memory");
}

bool FloatingPointState::rounds_to_nearest() const { return (control_ & 3U << 13) == 0; }

#elif defined(__aarch64__)

FloatingPointState::FloatingPointState() = default;

FloatingPointState FloatingPointState::current() {
  FloatingPointState state;
  asm volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(state.control_), "=r"(state.status_) : : "memory");
  return state;
}

void FloatingPointState::install() const {
  asm volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(control_), "r"(status_) : "memory");
}

bool FloatingPointState::rounds_to_nearest() const { return (control_ & 3U << 22) == 0; }

#else

FloatingPointState::FloatingPointState() = default;

FloatingPointState FloatingPointState::current() {
  FloatingPointState state;
  asm volatile("mffs %0" : "=d"(state.control_) : : "memory");
  return state;
}

void FloatingPointState::install() const {
  asm volatile("mtfsf 0xff, %0" : : "d"(control_ | status_) : "memory");
}

bool FloatingPointState::rounds_to_nearest() const { return (control_ & 3U) == 0; }

#endif

CallerState::CallerState() : outer_(std::exchange(innermost, this)), errno_(errno) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  FloatingPointState().install();
}

CallerState::~CallerState() {
  after_jump();
  programs_.install();
  errno = errno_;
}

// Without blasoff, a jump from a signal handler keeps the handler's floating-point state. So this does not
// restore the program's.
void CallerState::after_jump() const {
  innermost = outer_;
  pthread_setcancelstate(cancel_state_, nullptr);
}

CallerState* CallerState::hand_over() {
  if (innermost != nullptr) innermost->programs_.install();
  return std::exchange(innermost, nullptr);
}

void CallerState::take_back(CallerState* state) {
  innermost = state;
  if (state == nullptr) return;
  state->programs_ = FloatingPointState::current();
  FloatingPointState().install();
}

}  // namespace blasoff
