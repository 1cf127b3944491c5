#include "hardware/known_faults.h"

#include <array>

namespace blasoff {
namespace {

// Emulation multiplies with cuBLASLt's integer kernels, so the faults of those kernels count against it.
// Emulated zgemm was also wrong past 2^31 elements (5720478), but no tile is that large.
constexpr std::array known_faults{
    KnownFault{Hazard::emulation,
               {12, 6, 3},
               {13, 8, 0},
               90,
               119,
               "some tensor-core products are wrong when their inner size is split (6580689)"},
    KnownFault{Hazard::emulation,
               {13, 3, 0},
               {13, 4, 0},
               100,
               129,
               "emulation can corrupt data while another program's kernel runs (CUB-9633)"},
};

}  // namespace

const KnownFault* known_fault(Hazard hazard, Version version, int capability) {
  for (const KnownFault& fault : known_faults) {
    const bool has_version = fault.first <= version && version < fault.fixed;
    const bool has_card = fault.least_capability <= capability && capability <= fault.most_capability;
    if (fault.hazard == hazard && has_version && has_card) return &fault;
  }
  return nullptr;
}

}  // namespace blasoff
