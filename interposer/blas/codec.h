// Between a `Call` and the arguments of a Fortran or CBLAS function.
#pragma once

#include "blas/call.h"
#include "blas/signature.h"

namespace blasoff {

/// How one function takes its arguments.
struct Interface {
  Convention convention;
  Routine routine;
  Width width;
};

template <Convention convention>
std::int64_t decode_integer(Argument argument, Width width) {
  if constexpr (convention == Convention::fortran) {
    return width == Width::ilp64 ? *argument.as<const std::int64_t*>() : *argument.as<const std::int32_t*>();
  } else {
    return width == Width::ilp64 ? argument.as<std::int64_t>() : argument.as<std::int32_t>();
  }
}

struct Decoded {
  /// A row-major call becomes the column-major call that computes the transposed result.
  Call call;
  bool row_major = false;
};

Decoded decode(const Interface& interface, const BlasArguments& arguments);

/// Calls a BLAS function with the arguments that `call` stands for.
void invoke(const Interface& interface, void* function, const Call& call);

/// Whether the extents and leading dimensions fit in integers of this width.
bool fits_width(const Call& call, Width width);

}  // namespace blasoff
