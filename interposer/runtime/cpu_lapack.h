// The caller's own LAPACK, as one reference leads to it.
#pragma once

#include "cpu/library.h"
#include "cpu/nesting.h"
#include "lapack/problem.h"

namespace blasoff {

inline constexpr cpu::InnerCallRules no_inner_offloads{false, false, false};

struct CpuLapack {
  void* function;  ///< The Fortran routine.
  const cpu::Library& library;
  const Spelling::Symbol& symbol;       ///< The one that the program called.
  std::optional<cpu::OuterCall> outer;  ///< The LAPACK call that this one is made inside of, if any.

  /// Does `work`, which calls into the library, with these rules for the calls that come back to us.
  template <class Work>
  void enter(Routine routine, cpu::InnerCallRules rules, const Work& work) const {
    // Rows name the outermost routine, which is the one that the program called.
    const cpu::OuterCall earlier =
        cpu::enter_lapack(outer ? outer->routine : routine, symbol, outer ? rules & outer->rules : rules);
    work();
    cpu::leave_lapack(earlier);
  }
};

}  // namespace blasoff
