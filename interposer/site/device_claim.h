// Spreading a user's processes over the GPUs, where no launcher gives them ranks.
#pragma once

#include <span>
#include <string>

namespace blasoff {

/// Gives the index of a GPU that no other process of this user has claimed, or else one that the fewest have,
/// and claims it until the process ends. The GPUs are given by their PCI addresses.
std::size_t claim_least_used_device(std::span<const std::string> addresses);

}  // namespace blasoff
