// What this machine's processors are, and how many of them are ours.
#pragma once

#include "hardware/models.h"

namespace blasoff {

/// The width of this processor's widest floating-point vectors.
int vector_bits();
bool has_avx2();

/// This machine, as far as this process may use it.
HostModel host_model();

}  // namespace blasoff
