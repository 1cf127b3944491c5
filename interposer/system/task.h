// Work that is handed to a thread of our own. CUDA is called from those: cuBLAS takes up to 140 KB of stack,
// which the program's thread may not have.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <new>

#include "system/on_jump.h"

namespace blasoff {

class Task {
 public:
  /// `work` must not throw, and must outlive this. It is not started if no thread can be had, or if this
  /// thread holds the loader's lock, for which CUDA on another would wait.
  template <class Work>
  explicit Task(const Work& work)
      : Task([](const void* context) { (*static_cast<const Work*>(context))(); }, &work) {}
  ~Task() { wait(); }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  bool has_started() const { return has_started_; }
  void wait();

  /// Starts work that nobody need wait for, and that must not throw. False if it could not be started.
  static bool start_apart(std::function<void()> work);

  /// Whether the calling thread is one of those that run tasks.
  static bool is_current();
  /// Whether the calling thread must make its CUDA calls itself.
  static bool must_stay();
  /// Whether the calling thread is doing work of ours, on any thread. Its BLAS calls are then not the
  /// program's.
  static bool is_in_own_work();
  /// Whether the thread that gave this one its task has left by a jump, and waits only for it to stop.
  static bool is_abandoned();

  void after_jump();

  /// Marks work that could not be handed over.
  class OnThisThread {
   public:
    OnThisThread();
    ~OnThisThread() { after_jump(); }
    OnThisThread(const OnThisThread&) = delete;
    OnThisThread& operator=(const OnThisThread&) = delete;
    void after_jump() const;

   private:
    bool was_in_own_work_;
    OnJump on_jump_{*this};
  };

 private:
  struct Runner;
  Task(void (*function)(const void*), const void* context);

  Runner* runner_ = nullptr;
  bool has_started_ = false;
  OnJump on_jump_{*this};
};

/// What to do if no thread can be had.
enum class WithNoThread : std::uint8_t { fail, stay };

/// Waits while one of our threads does `work`, and throws what that throws.
template <class Work>
void on_own_thread(const Work& work, WithNoThread otherwise = WithNoThread::fail) {
  if (Task::is_current() || Task::must_stay()) {
    const Task::OnThisThread marked;
    return work();
  }
  std::exception_ptr failure;
  const auto guarded = [&] {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  if (!Task(guarded).has_started()) otherwise == WithNoThread::stay ? work() : throw std::bad_alloc();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace blasoff
