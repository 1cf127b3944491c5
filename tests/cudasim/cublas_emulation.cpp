// libcublas: when it emulates FP64. Where NVIDIA's manual leaves a choice, this takes the least convenient.
#include <algorithm>
#include <cstring>

#include "card.h"
#include "cublas_handle.h"

namespace cudasim {
namespace {

/// A variable of the real cuBLAS's.
std::string real_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool allows_emulation(const cublasContext& handle, const Kernel& kernel) {
  const std::string switched = real_variable("CUBLAS_EMULATE_DOUBLE_PRECISION");
  const bool is_double = kernel.routine[0] == 'd' || kernel.routine[0] == 'z';
  const bool is_able = handle.version >= 130100 && capability_of(Machine::current()->device) >= 80;
  if (!is_double || !is_able || switched == "0" || handle.math_mode == CUBLAS_PEDANTIC_MATH) return false;
  return handle.math_mode == 8 || switched == "1";
}

/// The manual's bound for the 79 bits of dynamic mode.
double workspace_for(const Kernel& kernel) {
  const auto padded = [](int extent, int unit) {
    const int units = (extent + unit - 1) / unit;
    return static_cast<double>(units * unit);
  };
  const double parts = kernel.routine[0] == 'z' ? 2 : 1;
  const double m = padded(kernel.extents[0], 1024);
  const double n = padded(kernel.extents[1], 1024);
  const double slices = 10 * parts * (m + n) * padded(kernel.extents[2], 128) + 4 * parts * (m + n);
  const double sums = std::min(40 * parts * parts * m * n, 0x1p32) * padded(kernel.extents[2], 8192) / 8192;
  return 0x1p27 + 1.25 * (slices + sums) * kernel.batch;
}

Emulation emulation_of(const cublasContext& handle) {
  Emulation emulation;
  // The variable beats the handle's control.
  const std::string fixed = real_variable("CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT");
  if (handle.mantissa_control == 1) emulation.fixed_bits = 55;
  if (!fixed.empty()) emulation.fixed_bits = std::stoi(fixed);
  // This one beats only the default, even where that was set on purpose.
  const std::string mask = real_variable("CUBLAS_EMULATION_SPECIAL_VALUES_SUPPORT_MASK");
  const int special_values =
      handle.special_values == 0xffff && !mask.empty() ? std::stoi(mask) : handle.special_values;
  emulation.keeps_special_values = (special_values & 3) == 3;

  const std::string flaw = real_variable("CUDASIM_EMULATION_FLAW");
  if (flaw == "fixed") emulation.fixed_bits = 55;
  if (flaw == "finite") emulation.keeps_special_values = false;
  return emulation;
}

}  // namespace

double choose_emulation(const cublasContext& handle, Machine& machine, Kernel& kernel) {
  if (!allows_emulation(handle, kernel) || real_variable("CUDASIM_EMULATION_FLAW") == "never") return 1;
  if (kernel.routine.ends_with("trsm")) return emulated_trsm_time(kernel.a.rows);
  if (kernel.routine.ends_with('k')) return emulated_rank_update_time(kernel.c.rows);
  if (!kernel.routine.ends_with("gemm")) return 1;

  const auto [m, n, k] = kernel.extents;
  const double time = emulated_gemm_time(m, n, k, handle.version);
  const bool is_eager =
      handle.strategy == 2 || (handle.strategy == 0 && real_variable("CUBLAS_EMULATION_STRATEGY") == "eager");
  // The default strategy passes over short sums, and never emulated on an RTX 3090.
  if (!is_eager && (time >= 1 || k <= 256 || capability_of(Machine::current()->device) < 89)) return 1;
  // The real library would first try to allocate, and go native only if that failed.
  if (static_cast<double>(handle.workspace.size) < workspace_for(kernel)) {
    ++machine.counters["short_workspaces"];
    return 1;
  }
  kernel.emulation = emulation_of(handle);
  ++machine.counters["emulated_kernels"];
  return time;
}

}  // namespace cudasim

namespace {

cublasStatus_t set_number(cublasHandle_t handle, int cublasContext::*setting, int value, int most) {
  return cudasim::with_handle(handle, [&](cudasim::Machine&) {
    if (handle->version < 130100)
      cudasim::violation("this version of cuBLAS has no settings for FP64 emulation");
    if (value < 0 || value > most) return CUBLAS_STATUS_INVALID_VALUE;
    handle->*setting = value;
    return CUBLAS_STATUS_SUCCESS;
  });
}

}  // namespace

// The headers of CUDA 12 lack these, and those of CUDA 13 give them enums. So they get their names by label.
#define SETTER(function, name, Value)                                               \
  extern "C" cublasStatus_t function(cublasHandle_t handle, Value value) asm(name); \
  cublasStatus_t function(cublasHandle_t handle, Value value)  // NOLINT(bugprone-macro-parentheses): a type

SETTER(set_strategy, "cublasSetEmulationStrategy", int) {
  return set_number(handle, &cublasContext::strategy, value, 2);
}
SETTER(set_mantissa_control, "cublasSetFixedPointEmulationMantissaControl", int) {
  return set_number(handle, &cublasContext::mantissa_control, value, 1);
}
SETTER(set_special_values, "cublasSetEmulationSpecialValuesSupport", int) {
  return set_number(handle, &cublasContext::special_values, value, 0xffff);
}
SETTER(set_bit_count_pointer, "cublasSetFixedPointEmulationMantissaBitCountPointer", int*) {
  return cudasim::with_handle(handle, [&](cudasim::Machine& machine) {
    // The manual does not say which side writes it, and both can reach pinned memory.
    const cudasim::Block* block = machine.memory.holding(reinterpret_cast<std::uintptr_t>(value));
    if (value != nullptr && (block == nullptr || block->kind != cudasim::Kind::pinned))
      cudasim::violation("the count of mantissa bits is simulated only in pinned memory");
    handle->bits_taken = value;
    return CUBLAS_STATUS_SUCCESS;
  });
}
#undef SETTER
