#pragma once

#include <cublas_v2.h>

#include "kernel.h"
#include "machine.h"

struct cublasContext {
  unsigned long long context_id = 0;
  CUstream stream = nullptr;
  cudasim::Span workspace;
  int math_mode = 0;
  int version = 0;
  // The settings for emulation, by number, since the headers of CUDA 12 lack their types.
  int strategy = 0;
  int mantissa_control = 0;
  int special_values = 0xffff;
  int* bits_taken = nullptr;
};

namespace cudasim {

/// The caller's scalars, which are read during the call.
struct Scalars {
  const void* alpha;
  std::size_t alpha_bytes;
  const void* beta;
  std::size_t beta_bytes;
};

/// Runs the body of a function that takes a handle, if that is alive and of the current context.
cublasStatus_t with_handle(cublasHandle_t handle, const std::function<cublasStatus_t(Machine&)>& body);

/// Decides whether cuBLAS would emulate the kernel, and sets its `emulation` if so. Gives the time that it
/// then takes, over the native time.
double choose_emulation(const cublasContext& handle, Machine& machine, Kernel& kernel);

/// Checks a kernel whose operands have device addresses, and queues it.
/// trmm's `source` is copied to the result first, unless it is the result.
cublasStatus_t launch(cublasHandle_t handle, Kernel kernel, const Scalars& scalars,
                      const Operand& source = {});

}  // namespace cudasim
