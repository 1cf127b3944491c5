#pragma once

#include <cstdint>

namespace blasoff {

/// The arithmetic that is asked of the GPU. Only `native` is IEEE in the routine's own precision.
enum class Math : std::uint8_t { native, tf32, emulated };

}  // namespace blasoff
