#include "memory/idle_release.h"

#include "system/clock.h"
#include "system/threads.h"

namespace blasoff {
namespace {

using namespace std::chrono_literals;

/// Memory goes back after a whole period with no offload, and so 4 to 8 s after the last offload.
constexpr auto idle_period = 4s;

}  // namespace

void IdleRelease::note_use() {
  ++uses_;
  if (!has_thread_.exchange(true)) has_thread_ = start_thread("blasoff-idle", [this] { watch(); });
  if (!is_asleep_) return;
  ++wakes_;
  wake_all(wakes_);
}

void IdleRelease::release_now() {
  if (!has_thread_) return;
  const std::uint32_t request = ++requests_;
  ++wakes_;
  wake_all(wakes_);
  const auto deadline = Clock::now() + 1s;
  while (true) {
    const std::uint32_t served = served_requests_;
    if (served >= request || Clock::now() >= deadline) return;
    sleep_while(served_requests_, served, 50ms);
  }
}

void IdleRelease::watch() {
  std::uint32_t released_uses = 0;
  while (true) {
    const std::uint32_t wakes = wakes_;
    // A call wakes this thread only from its long sleep, so that a run of calls makes no system call here.
    is_asleep_ = true;
    const std::uint32_t uses = uses_;
    is_asleep_ = uses == released_uses;
    const auto start = Clock::now();
    if (requests_ == served_requests_) sleep_while(wakes_, wakes, is_asleep_ ? 3600s : idle_period);

    const std::uint32_t requests = requests_;
    const bool was_idle = uses != released_uses && uses_ == uses && Clock::now() - start >= idle_period;
    if (!was_idle && requests == served_requests_) continue;
    release_();
    // A call that was under way keeps its memory, and counts as a use when it ends.
    released_uses = uses;
    served_requests_ = requests;
    wake_all(served_requests_);
  }
}

}  // namespace blasoff
