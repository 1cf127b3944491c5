// Where a call runs. Nothing here throws, or changes the calling thread's state.
#pragma once

#include "cpu/nesting.h"
#include "runtime/operation.h"

namespace blasoff {

/// Decides, and offloads the call if that is the decision. `outer` is the LAPACK call on the CPU that has
/// made it, if any. It fills in the record as far as it can be before the call ends.
Routing try_offload(Operation& operation, const std::optional<cpu::OuterCall>& outer,
                    Record& record) noexcept;

/// The call's time ends now. Gives whether the call is large, and some verdict will name its caller.
bool stop_clock(Record& record, const Routing& routing) noexcept;

/// Completes the record with the routing, and gives it to the reports.
void report_call(Record& record, const Routing& routing) noexcept;

}  // namespace blasoff
