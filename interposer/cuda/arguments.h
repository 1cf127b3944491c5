// Our values as cuBLAS and cuSOLVER take them.
#pragma once

#include <cublas_v2.h>

#include "blas/call.h"

namespace blasoff::cuda {

inline cublasOperation_t operation(Op op) {
  if (op == Op::none) return CUBLAS_OP_N;
  return op == Op::transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}
inline cublasSideMode_t side_mode(Side side) {
  return side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
}
inline cublasFillMode_t fill_mode(Uplo uplo) {
  return uplo == Uplo::upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

/// Converts to whichever pointer type the prototype asks for.
struct Address {
  const void* address;

  template <class T>
  operator T*() const {
    return static_cast<T*>(const_cast<void*>(address));
  }
};

}  // namespace blasoff::cuda
