// Why a call ran where it did. The names are report values, and so are fixed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace blasoff {

enum class ReasonKind : std::uint8_t {
  mode,          ///< The `mode` setting decided.
  policy,        ///< The threshold or the cost model decided.
  circumstance,  ///< Something else in the process decided, which a faster GPU would not change.
  call,          ///< The call's arguments, or the caller's state, rule out a GPU.
  data,          ///< The numbers in the matrix rule out a GPU.
  absence,       ///< There is no GPU to use, or not its libraries.
  shortage,      ///< A GPU is there, but cannot take the call now.
  fault,         ///< A GPU was in use, and went wrong.
  process_end,   ///< The process can no longer use CUDA.
};

// clang-format off
#define BLASOFF_REASONS(X)                                                                                     \
  X(mode_cpu,           mode,         "mode is cpu, or cpu_share is 1")                                        \
  X(mode_gpu,           mode,         "mode is gpu")                                                           \
  X(below_threshold,    policy,       "smaller than the threshold")                                            \
  X(above_threshold,    policy,       "at least as large as the threshold")                                    \
  X(cpu_faster,         policy,       "predicted to be faster on the CPU")                                     \
  X(gpu_faster,         policy,       "predicted to be faster on the GPU")                                     \
  X(start_not_earned,   policy,       "CUDA is still starting, or too little would be saved yet")              \
  X(gain_too_small,     policy,       "the gain is too small for a call whose route cannot change later")      \
  X(gpu_queued,         circumstance, "the CPU is quicker than waiting for the GPU")                           \
  X(device_operand,     circumstance, "an operand is in GPU memory")                                           \
  X(fork_foreseen,      circumstance, "the program may fork workers that start CUDA themselves")               \
  X(invalid_arguments,  call,         "the arguments are illegal, which is for the CPU's library to say")      \
  X(no_arithmetic,      call,         "an extent or alpha is 0")                                               \
  X(operands_overlap,   call,         "the result overlaps an input")                                          \
  X(rounding_mode,      call,         "the caller does not round to nearest")                                  \
  X(only_timed,         call,         "blasoff times this routine, and does not offload it")                   \
  X(short_workspace,    call,         "the workspace is shorter than LAPACK's manual asks for")                \
  X(unsupported_job,    call,         "the routine is offloaded, but not with these options or this shape")    \
  X(library_limit,      call,         "this cuSOLVER lacks the routine, or is known to fail at this size")     \
  X(managed_memory,     call,         "this GPU cannot run while the CPU reads managed memory")                \
  X(not_finite,         data,         "an input or a result holds NaN or infinity")                            \
  X(extreme_scale,      data,         "the matrix is so large or small that its squares would be lost")        \
  X(unusual_pivots,     data,         "the pivots are not such as getrf gives")                                \
  X(nonzero_info,       data,         "info is not 0, as for a singular matrix")                               \
  X(nearly_singular,    data,         "a pivot is at the level of rounding, so the CPU's library decides")     \
  X(graded,             data,         "the rows differ so much in size that the CPU's method is more accurate") \
  X(inaccurate,         data,         "the GPU's result failed a check, and the CPU's stands")                 \
  X(built_without_cuda, absence,      "blasoff was built without CUDA's headers")                              \
  X(no_driver,          absence,      "no NVIDIA driver is installed")                                         \
  X(driver_stub,        absence,      "libcuda is the toolkit's link-time stub; check LD_LIBRARY_PATH")        \
  X(driver_too_old,     absence,      "the driver is too old for CUDA 12, or for the cuBLAS that is installed") \
  X(no_device,          absence,      "no GPU is visible; check CUDA_VISIBLE_DEVICES and devices")             \
  X(device_busy,        shortage,     "another process has the GPU to itself")                                 \
  X(no_cublas,          absence,      "no suitable cuBLAS was found; set cuda_path")                           \
  X(no_cusolver,        absence,      "no suitable cuSOLVER was found beside cuBLAS")                          \
  X(out_of_memory,      shortage,     "too little device, pinned or host memory was free")                     \
  X(device_error,       fault,        "a CUDA or cuBLAS call failed")                                          \
  X(self_test_failed,   fault,        "the GPU gave a wrong answer when it was opened")                        \
  X(verify_failed,      fault,        "the GPU gave a wrong answer, which verify noticed")                     \
  X(device_timeout,     fault,        "the GPU made no progress for gpu_timeout seconds")                      \
  X(device_retired,     fault,        "the GPU failed earlier, and is no longer used")                         \
  X(forked,             process_end,  "the process was forked after CUDA started")                             \
  X(exiting,            process_end,  "the program was exiting")
// clang-format on

#define BLASOFF_ENUMERATOR(name, kind, meaning) name,
enum class Reason : std::uint8_t { BLASOFF_REASONS(BLASOFF_ENUMERATOR) };
#undef BLASOFF_ENUMERATOR

#define BLASOFF_KIND(name, kind, meaning) ReasonKind::kind,
inline constexpr std::array reason_kinds{BLASOFF_REASONS(BLASOFF_KIND)};
#undef BLASOFF_KIND
inline constexpr std::size_t reason_count = reason_kinds.size();

constexpr ReasonKind kind_of(Reason reason) { return reason_kinds[static_cast<std::size_t>(reason)]; }

/// The name and the meaning. A switch needs no relocations at start-up, as a table of strings would.
constexpr std::array<std::string_view, 2> texts_of(Reason reason) {
#define BLASOFF_CASE(name, kind, meaning) \
  case Reason::name: return {#name, meaning};
  switch (reason) { BLASOFF_REASONS(BLASOFF_CASE) }
#undef BLASOFF_CASE
  return {};
}

constexpr std::string_view name_of(Reason reason) { return texts_of(reason)[0]; }
constexpr std::string_view meaning_of(Reason reason) { return texts_of(reason)[1]; }

constexpr std::optional<Reason> reason_named(std::string_view name) {
  for (std::size_t i = 0; i < reason_count; ++i) {
    if (name_of(static_cast<Reason>(i)) == name) return static_cast<Reason>(i);
  }
  return std::nullopt;
}

constexpr bool is_absence(Reason reason) { return kind_of(reason) == ReasonKind::absence; }
constexpr bool is_fault(Reason reason) { return kind_of(reason) == ReasonKind::fault; }

/// The call should have been offloaded, but the machine would not have it.
constexpr bool is_failure(Reason reason) {
  return is_absence(reason) || is_fault(reason) || kind_of(reason) == ReasonKind::shortage ||
         kind_of(reason) == ReasonKind::process_end;
}

}  // namespace blasoff
