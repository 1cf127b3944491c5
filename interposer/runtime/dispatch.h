// What the exported functions ask of the runtime. Nothing here throws, or changes the calling thread's state.
#pragma once

#include <memory>

#include "cpu/choice.h"
#include "runtime/operation.h"

namespace blasoff {

/// Null if the host has no memory for it, or if the symbol is optional and nothing good stands behind it.
std::unique_ptr<cpu::Choice> choose_cpu_route(const Spelling& spelling, Routine routine,
                                              std::string_view name, const cpu::Origin& origin) noexcept;

/// Calls whose m·n·k is below this may go straight to the CPU's function, with no record.
std::uint64_t unrecorded_volume(const cpu::Choice& choice, Routine routine) noexcept;

/// For a small call of a program that uses CUDA. False if any may be in device or managed memory.
bool are_host_pointers(const std::array<const void*, 3>& operands) noexcept;
/// The program is about to call `cuInit`.
void notice_program_starting_cuda() noexcept;
/// Says once that glibc's layout is unknown, if it is.
void warn_of_unknown_loader() noexcept;
/// True once after tuned rates have been taken up, which may change `unrecorded_volume`.
bool take_news_of_tuned_rates() noexcept;

/// Decides where a call runs, and notes that in `record`. It returns true if the result is complete, and
/// false if it is untouched and the CPU BLAS must now be given the call.
bool try_offload(Operation& operation, Record& record) noexcept;

/// Adds the call's time, which ends now.
void report_call(Record& record) noexcept;

}  // namespace blasoff
