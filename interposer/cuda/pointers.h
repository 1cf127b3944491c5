// Asking a driver that is already loaded where a matrix lives. This neither loads nor starts CUDA.
#pragma once

#include "blas/view.h"

namespace blasoff::cuda {

enum class DriverAnswer : std::uint8_t {
  not_started,  ///< Nobody has started CUDA, so all memory is pageable.
  given,
  failed,
};

struct PointerInfo {
  DriverAnswer answer = DriverAnswer::given;
  Location location = Location::pageable;  ///< Pinned only if a copy can take all of the matrix as it lies.
  int device = 0;
};

inline constexpr const char* pointer_query_name = "cuPointerGetAttributes";

// In these two functions, `query` is the address of the driver's `cuPointerGetAttributes`.
PointerInfo locate(void* query, const View& view);
/// The cheapest query. It reports pinned memory as pageable, and gives no device.
PointerInfo locate_roughly(void* query, const void* address);

/// Waits for the work that the program has queued on the default stream of the context that owns this managed
/// memory. Gives whether the host may then use the memory while kernels run, which Windows and some Jetsons
/// forbid. `driver` is the handle of libcuda.
bool await_managed_memory(void* driver, const void* address);

}  // namespace blasoff::cuda
