#include "system/placement.h"

#include <dirent.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

namespace blasoff {

namespace {

constinit std::array<cpu_set_t, 8> at_start{};

}  // namespace

std::vector<pid_t> threads_of_process() {
  std::vector<pid_t> threads;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/task"), closedir);
  if (!folder) return threads;
  while (const dirent* entry = readdir(folder.get())) {
    const long thread = std::strtol(entry->d_name, nullptr, 10);
    if (thread > 0) threads.push_back(thread);
  }
  return threads;
}

void Placement::note_start() { sched_getaffinity(0, sizeof at_start, at_start.data()); }

Placement::Placement() {
  const auto include = [&](pid_t thread) {
    decltype(mask_) own{};
    if (sched_getaffinity(thread, sizeof own, own.data()) == 0)
      CPU_OR_S(sizeof own, mask_.data(), mask_.data(), own.data());
  };
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (secure_getenv(name) != nullptr) mask_ = at_start;
  }
  include(0);
  try {
    std::ranges::for_each(threads_of_process(), include);
  } catch (const std::bad_alloc&) {
    // Ignored: fewer processors cost only speed.
  }
}

Placement::Placement(std::span<const int> near_processors, int threads) : Placement() {
  decltype(mask_) near{};
  for (const int processor : near_processors) CPU_SET_S(processor, sizeof near, near.data());
  CPU_AND_S(sizeof near, near.data(), near.data(), mask_.data());
  if (2 * CPU_COUNT_S(sizeof near, near.data()) >= threads) mask_ = near;
}

void Placement::enter() const {
  thread_local const Placement* current = nullptr;
  if (current == this) return;
  current = this;
  enter_once();
}

void Placement::enter_once() const { sched_setaffinity(0, sizeof mask_, mask_.data()); }

// A container may forbid these calls, which costs only speed. A policy that the user chose is left alone.
Placement::NearMemory::NearMemory(int node) {
  constexpr int most_nodes = 64;
  int policy = -1;
  if (node < 0 || node >= most_nodes) return;
  syscall(SYS_get_mempolicy, &policy, nullptr, 0L, nullptr, 0L);
  const unsigned long nodes = 1UL << node;
  if (policy != MPOL_DEFAULT) return;
  is_set_ = syscall(SYS_set_mempolicy, MPOL_PREFERRED, &nodes, most_nodes + 1L) == 0;
}

Placement::NearMemory::~NearMemory() {
  if (is_set_) syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0L);
}

}  // namespace blasoff
