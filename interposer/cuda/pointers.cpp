#include "cuda/pointers.h"

#include <bit>

#include "cuda/driver.h"

namespace blasoff::cuda {
namespace {

struct Attributes {
  unsigned int type = 0;
  unsigned int is_managed = 0;
  int device = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
};

/// Asks for the first `count` members of `attributes`.
PointerInfo ask(void* query, const void* address, unsigned int count, Attributes& attributes) {
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, names.size()> values{&attributes.type, &attributes.is_managed, &attributes.device,
                                         &attributes.start, &attributes.size};
  const CUresult result = reinterpret_cast<decltype(&cuPointerGetAttributes)>(query)(
      count, names.data(), values.data(), std::bit_cast<CUdeviceptr>(address));
  if (result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_STUB_LIBRARY ||
      result == CUDA_ERROR_NO_DEVICE)
    return {DriverAnswer::not_started};
  // cuda.h allows this error for ordinary memory.
  if (result == CUDA_ERROR_INVALID_CONTEXT) return {};
  if (result != CUDA_SUCCESS) return {DriverAnswer::failed};
  PointerInfo info{.device = std::max(attributes.device, 0)};
  if (attributes.type == CU_MEMORYTYPE_DEVICE) info.location = Location::device;
  if (attributes.is_managed != 0) info.location = Location::managed;
  return info;
}

}  // namespace

PointerInfo locate(void* query, const View& view) {
  Attributes attributes;
  PointerInfo info = ask(query, view.data, 5, attributes);
  const bool is_in_one_block = attributes.start <= device_address(view.data) &&
                               device_address(view.end()) <= attributes.start + attributes.size;
  if (info.location == Location::pageable && attributes.type == CU_MEMORYTYPE_HOST && is_one_transfer(view) &&
      is_in_one_block)
    info.location = Location::pinned;
  return info;
}

PointerInfo locate_roughly(void* query, const void* address) {
  Attributes attributes;
  return ask(query, address, 2, attributes);
}

bool await_managed_memory(void* driver_handle, const void* address) {
  static const Driver driver = resolve_driver(driver_handle);
  CUcontext context = nullptr;
  int id = 0;
  std::array names{CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, names.size()> values{static_cast<void*>(&context), &id};
  BLASOFF_CHECKED(driver, cuPointerGetAttributes, names.size(), names.data(), values.data(),
                  std::bit_cast<CUdeviceptr>(address));
  CUdevice device = 0;
  BLASOFF_CHECKED(driver, cuDeviceGet, &device, std::max(id, 0));
  int is_concurrent = 0;
  BLASOFF_CHECKED(driver, cuDeviceGetAttribute, &is_concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                  device);

  const int capture_mode = enter_context(driver, context);
  // An error here is the program's own, and the CPU would have read the memory in any case.
  if (can_use_legacy_stream(driver)) driver.cuStreamSynchronize(CU_STREAM_LEGACY);
  leave_context(driver, capture_mode);
  return is_concurrent != 0;
}

}  // namespace blasoff::cuda
