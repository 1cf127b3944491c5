#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <memory>
#include <utility>

namespace blasoff {

/// Threads started in this scope, by us or by the driver, take none of the program's signals.
/// Faults stay unblocked, because a blocked fault kills the process without running any handler.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

/// Starts a detached thread that takes nothing from the calling one: its stack, processors, signal mask and
/// floating-point state are its own. It does not keep the process from ending. False if none can be had.
bool start_thread(const char* name, std::function<void()> work) noexcept;

/// To be called on the main thread, at the start. If that thread ends by `pthread_exit`, the process then
/// ends with the program's last thread, though ours and CUDA's remain.
void watch_main_thread();

}  // namespace blasoff
