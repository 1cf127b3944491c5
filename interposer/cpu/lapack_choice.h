// The LAPACK behind one reference, which is the program's own if it has any.
#pragma once

#include "cpu/choice.h"

namespace blasoff::cpu {

/// The choice's `function` is null if there is no LAPACK. It `is_good` only if the width of the library's
/// integers is known.
Choice choose_lapack(const Spelling& spelling, Routine routine, const Origin& origin);

}  // namespace blasoff::cpu
