#pragma once

#include "blas/call.h"

namespace blasoff::cpu {

/// The last resort, in plain and slow loops: for a machine with no BLAS at all, or extents that the BLAS's
/// integers cannot hold. An invalid call does nothing.
void run_portably(const Call& call);

}  // namespace blasoff::cpu
