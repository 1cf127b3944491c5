// A LAPACK routine on the CPU calls BLAS and other LAPACK routines, which come back to us.
//
// An xerbla or a signal handler may leave the routine by a jump or a throw, and the note then stays. So a
// call counts as inside only if it is deeper in the stack, and comes from a library that has the outer
// routine.
#pragma once

#include <link.h>

#include <optional>

#include "base/routine.h"
#include "blas/spelling.h"

namespace blasoff::cpu {

/// Which of the calls inside a routine on the CPU may be offloaded.
struct InnerCallRules {
  bool blas = true;
  bool lapack = true;
  /// If false, only `mode` or `threshold` can offload a call. The cost model's choice depends on whether CUDA
  /// has started, and a change in rounding can flip the sign of a vector.
  bool by_cost_model = true;

  InnerCallRules operator&(const InnerCallRules& other) const {
    return {blas && other.blas, lapack && other.lapack, by_cost_model && other.by_cost_model};
  }
};

struct OuterCall {
  const void* frame = nullptr;
  Routine routine{};
  Spelling::Symbol symbol{};
  InnerCallRules rules{};
};

/// To be called just before a call goes to the CPU's LAPACK. `leave_lapack` gets what it gives.
OuterCall enter_lapack(Routine routine, const Spelling::Symbol& symbol, InnerCallRules rules);
void leave_lapack(const OuterCall& earlier);

/// The call that one is made inside of, if any. `frame` is where that one entered.
std::optional<OuterCall> enclosing_lapack(const void* frame, const link_map* caller);

}  // namespace blasoff::cpu
