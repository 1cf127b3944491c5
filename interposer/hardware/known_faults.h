// The faults that NVIDIA's release notes admit, and that blasoff's calls could meet: by version and by card.
#pragma once

#include <cstdint>
#include <string_view>

#include "hardware/version.h"

namespace blasoff {

/// What must be avoided where a fault is present.
enum class Hazard : std::uint8_t {
  emulation,  ///< FP64 emulation.
};

struct KnownFault {
  Hazard hazard;
  Version first;  ///< The first version of the library that has the fault.
  Version fixed;  ///< The first that is free of it again.
  int least_capability;
  int most_capability;
  std::string_view description;  ///< With NVIDIA's number for the fault.
};

/// Null if this version of the library has no such fault on a card of this compute capability.
const KnownFault* known_fault(Hazard hazard, Version version, int capability);

}  // namespace blasoff
