// The program's own calls of `dlsym` and `dlclose`. Each gives the function to jump to, or null if it has set
// the result.
#pragma once

#include "abi/bindings.h"

namespace blasoff {

/// A lookup of one of our names finds what it would have without us, behind a stub.
void* on_dlsym(const Binding& binding, Frame& frame);
void* on_dlclose(const Binding& binding, Frame& frame);

/// Whether a program that calls this function of the driver, or looks it up, is about to start CUDA.
bool starts_cuda(const char* name);
void* on_cuda_start(const Binding& binding);

}  // namespace blasoff
