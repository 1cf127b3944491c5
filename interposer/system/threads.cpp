#include "system/threads.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <thread>

#include "system/caller_state.h"
#include "system/placement.h"

namespace blasoff {
namespace {

constinit std::atomic<bool> has_own_threads = false;
constinit std::atomic<bool> main_has_ended = false;
constinit std::atomic<bool> has_exit_thread = false;

struct Start {
  const char* name;
  std::function<void()> work;
  Placement placement{};
};

void* run_thread(void* argument) {
  const std::unique_ptr<Start> start(static_cast<Start*>(argument));
  pthread_setname_np(pthread_self(), start->name);
  FloatingPointState().install();
  start->placement.enter_once();
  start->work();
  return nullptr;
}

/// Whether any thread is left but the main one, ours and the driver's. Those are told by name: a thread
/// inherits the name of the thread that started it, and the driver names its own "cuda0..." or
/// "cuda-EvtHandlr".
bool program_has_threads() {
  try {
    const std::vector<pid_t> threads = threads_of_process();
    return threads.empty() || std::ranges::any_of(threads, [](pid_t thread) {
             std::string name;
             std::ifstream("/proc/self/task/" + std::to_string(thread) + "/comm") >> name;
             return thread != getpid() && !name.starts_with("blasoff-") && !name.starts_with("cuda0") &&
                    name != "cuda-EvtHandlr";
           });
  } catch (const std::bad_alloc&) {
    return true;
  }
}

/// Once the main thread has ended, starts a thread that calls `exit` when only our threads and CUDA's remain.
void end_with_the_program() {
  if (!has_own_threads || !main_has_ended || has_exit_thread.exchange(true)) return;
  start_thread("blasoff-end", [] {
    // The list must be empty twice running, since one look may miss a thread that another started just before
    // it ended.
    int empty_looks = 0;
    while (empty_looks < 2) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      empty_looks = program_has_threads() ? 0 : empty_looks + 1;
    }
    std::exit(0);
  });
}

}  // namespace

bool start_thread(const char* name, std::function<void()> work) noexcept {
  constexpr std::size_t stack_bytes = 8 << 20;
  auto* start = new (std::nothrow) Start{name, std::move(work)};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const SignalsBlocked blocked;
  pthread_t thread{};
  const bool started = start != nullptr && pthread_create(&thread, &attributes, run_thread, start) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) delete start;
  if (started && !has_own_threads.exchange(true)) end_with_the_program();
  return started;
}

void watch_main_thread() {
  static constinit pthread_key_t key = 0;
  const auto on_ending = [](void*) {
    main_has_ended = true;
    end_with_the_program();
  };
  if (pthread_key_create(&key, on_ending) != 0) return;
  pthread_setspecific(key, &key);
  // In a child, the thread that forked is the main one.
  pthread_atfork(nullptr, nullptr, [] {
    has_own_threads = false;
    main_has_ended = false;
    has_exit_thread = false;
    pthread_setspecific(key, &key);
  });
}

}  // namespace blasoff
