// Some programs leave a signal handler by `longjmp`, which runs no destructor. glibc does run the clean-up
// handlers of its oldest threads interface for the frames that are left, and before they are reused.
#pragma once

#include <pthread.h>

// NOLINTBEGIN(readability-identifier-naming): glibc exports these, and no longer declares them
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*handler)(void*),
                                      void* argument);
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int runs_handler);
// NOLINTEND(readability-identifier-naming)

namespace blasoff {

/// Calls `owner.after_jump()` if a `longjmp` leaves this object's frame. The object must be on the stack, and
/// such objects must be destroyed in the reverse order of their making. No exception of the program's may
/// pass it.
class OnJump {
 public:
  template <class Owner>
  explicit OnJump(Owner& owner) {
    _pthread_cleanup_push(
        &buffer_, [](void* context) { static_cast<Owner*>(context)->after_jump(); }, &owner);
  }
  ~OnJump() { _pthread_cleanup_pop(&buffer_, 0); }
  OnJump(const OnJump&) = delete;
  OnJump& operator=(const OnJump&) = delete;

 private:
  _pthread_cleanup_buffer buffer_{};
};

}  // namespace blasoff
