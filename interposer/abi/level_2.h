// Timing level-2 calls. Their GOT entries lead to our stubs only once a verdict has been asked for.
#pragma once

#include <optional>

#include "abi/bindings.h"

namespace blasoff {

/// A number that stands for a level-2 routine in one convention, if that is what the symbol names.
std::optional<std::size_t> level_2_symbol_named(const char* name);

/// Gives the function to jump to, or null if the call has been made and timed.
void* on_level_2(const Binding& binding, const Frame& frame);

}  // namespace blasoff
