#include "loader/fork_fence.h"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <mutex>

namespace blasoff::loader {
namespace {

/// The forking thread and the fence's holder may each hold a lock of the program's that the other is waiting
/// for, so neither waits for ever.
constexpr std::chrono::seconds patience{1};

constinit std::timed_mutex fence;
constinit thread_local bool held_for_fork = false;
constinit thread_local bool is_held = false;
constinit thread_local int depth = 0;

bool acquire() {
  return fence.try_lock() || fence.try_lock_until(std::chrono::system_clock::now() + patience);
}

void before_fork() { held_for_fork = acquire(); }

void after_fork_in_parent() {
  if (held_for_fork) fence.unlock();
}

void after_fork_in_child() {
  if (held_for_fork) {
    fence.unlock();
  } else {
    // The thread that holds the mutex does not exist in the child.
    std::construct_at(&fence);
  }
}

// Handlers prepare in reverse order, so registering early puts the fence inside the program's own locks.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

ForkFence::ForkFence() {
  ++depth;
  if (depth == 1) is_held = acquire();
}

ForkFence::~ForkFence() {
  --depth;
  if (depth == 0 && is_held) fence.unlock();
}

}  // namespace blasoff::loader
