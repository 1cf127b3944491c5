#include "system/processors.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <fstream>

#include "blas/view.h"
#include "config/environment.h"
#include "system/cgroup.h"
#include "system/placement.h"

namespace blasoff {
namespace {

/// The processors' worth of time that one cgroup allows, in version 2 or 1; 0 if it sets no limit.
std::int64_t quota_in(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

/// A container or a batch job may see many processors, and be given the time of only a few.
int within_quota(int processors) {
  for (const std::string& folder : cgroup_folders("cpu")) {
    const std::int64_t quota = quota_in(folder);
    if (quota > 0) processors = std::min<std::int64_t>(processors, quota);
  }
  return processors;
}

/// 2 if the processors are hardware threads that share cores. A process that has only some of the machine's
/// processors may well have whole cores, so it counts as having whole cores.
int threads_per_core(int processors) {
  int has_siblings = 0;
  if (processors == get_nprocs()) std::ifstream("/sys/devices/system/cpu/smt/active") >> has_siblings;
  return has_siblings != 0 ? 2 : 1;
}

}  // namespace

#ifdef __x86_64__

int vector_bits() {
  __builtin_cpu_init();  // We may be running before our own constructors.
  if (__builtin_cpu_supports("avx512f")) return 512;
  return __builtin_cpu_supports("avx") ? 256 : 128;
}

bool has_avx2() { return __builtin_cpu_supports("avx2"); }

#else

// Server cores from Arm and IBM have up to four 128-bit pipes, which do the work of two of 256 bits.
int vector_bits() { return 256; }
bool has_avx2() { return false; }

#endif

HostModel host_model() {
  // Ranks that are not bound to cores of their own share the node's.
  const int ranks = node_rank().count;
  const int allowed = std::max(1, Placement().processors());
  const int fair = ranks > 1 ? std::clamp(get_nprocs() / ranks, 1, allowed) : allowed;
  const int processors = within_quota(fair);
  return {std::min(allowed, cpu_blas_thread_limit().value_or(allowed)), processors, vector_bits(),
          threads_per_core(processors)};
}

}  // namespace blasoff
