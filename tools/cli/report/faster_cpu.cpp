#include "faster_cpu.h"

#include <utility>

#include "config/options.h"
#include "replay.h"
#include "system/processors.h"

namespace blasoff::tools {
namespace {

int vector_bits_of(const ReportedProcess& process) {
  static const int own = vector_bits();
  return process.vector_bits > 0 ? process.vector_bits : own;
}

bool has_plain_loops(const ReportedLibrary& library) {
  return library.model.kernels != BlasModel::Kernels::tuned;
}

}  // namespace

double FasterCpu::modelled_seconds(const ReportedCall& call, const BlasModel& blas) {
  const ReportedProcess& process = *call.process;
  const std::array<std::int64_t, 4> key{static_cast<int>(call.routine.precision), process.processors,
                                        vector_bits_of(process), blas.vector_bits};
  auto found = rates_.find(key);
  if (found == rates_.end()) {
    HostModel host = host_model();
    if (process.processors > 0) host.processors = process.processors;
    host.blas_threads = host.processors;
    host.vector_bits = vector_bits_of(process);
    found = rates_.emplace(key, rates_for(call.routine, default_settings(), host, DeviceModel{}, blas)).first;
  }
  const double each = is_lapack(call.routine.family) ? predicted_cpu_seconds(problem_of(call), found->second)
                                                     : predicted_cpu_seconds(call_of(call), found->second);
  // Small calls are mostly overhead, which the model leaves out.
  constexpr double overhead_seconds = 1e-7;
  return (each + overhead_seconds) * static_cast<double>(call.totals.calls);
}

std::optional<ReportedCall> FasterCpu::improved(const ReportedCall& call, double cpu_seconds) {
  // No library is much faster than another on a tiny call.
  constexpr double least_size = 16;
  if (call.library == nullptr || call.size < least_size) return std::nullopt;
  const BlasModel& own = call.library->model;
  const bool is_narrow = own.vector_bits > 0 && own.vector_bits < vector_bits_of(*call.process);
  // A new OpenBLAS replaces the reference LAPACK too, but `cpu_blas` takes only a program's BLAS calls.
  const bool is_replaced =
      has_plain_loops(*call.library) || (is_narrow && !is_lapack(call.routine.family) && !call.is_inside);
  if (!is_replaced || !has_sound_extents(call)) return std::nullopt;

  ReportedCall better = call;
  better.route = Route::cpu;
  better.is_simulated = false;
  better.totals.flops += std::exchange(better.inner_flops, 0);
  better.inner_seconds = 0;
  // The routine that made an inner call stands for all of its time.
  better.predicted_cpu_seconds = call.is_inside ? 0 : modelled_seconds(call, {});
  better.totals.seconds = std::min(better.predicted_cpu_seconds, cpu_seconds + call.inner_seconds);
  if (is_narrow) {
    // The model may be far off for this machine, but the ratio of two of its times is less so.
    const double scaled = cpu_seconds * better.predicted_cpu_seconds / modelled_seconds(call, own);
    better.totals.seconds = std::max(better.totals.seconds, scaled);
  }
  constexpr std::size_t most_makes = 100;
  if (losses_.size() < most_makes)
    losses_.try_emplace(call.library->make, Loss{0, *call.library, vector_bits_of(*call.process)});
  if (const auto loss = losses_.find(call.library->make); loss != losses_.end())
    loss->second.seconds += cpu_seconds - better.totals.seconds;
  return better;
}

std::optional<RunFacts::FasterCpu> FasterCpu::suggestion() const {
  const auto worst =
      std::ranges::max_element(losses_, {}, [](const auto& entry) { return entry.second.seconds; });
  if (worst == losses_.end()) return std::nullopt;
  const ReportedLibrary& slow = worst->second.library;
  const std::string install = "`apt install libopenblas0`, `dnf install openblas` or conda's `libopenblas`";
  if (has_plain_loops(slow)) {
    return RunFacts::FasterCpu{
        "OpenBLAS", slow.make,
        "Get it with " + install +
            ". If the program does not then take it, add `--set cpu_blas=libopenblas.so.0`."};
  }
  // An OpenBLAS that is older than the processor has the kernels, and does not know to take them.
  const std::string set_kernel =
      std::string("`OPENBLAS_CORETYPE=") + (worst->second.vector_bits == 512 ? "SkylakeX`" : "Haswell`");
  const std::string cause = "The program's own does not use this processor's widest vectors. ";
  const bool is_systems = slow.path.starts_with("/lib") || slow.path.starts_with("/usr/lib");
  if (is_systems && slow.path.find("-packages/") == std::string::npos)
    return RunFacts::FasterCpu{"OpenBLAS on its newest kernel", slow.make,
                               cause + "Set " + set_kernel + " to get them."};
  return RunFacts::FasterCpu{"a current OpenBLAS", slow.make,
                             cause + "Get one with " + install +
                                 ", add `--set cpu_blas=libopenblas.so.0`, and set " + set_kernel + "."};
}

}  // namespace blasoff::tools
