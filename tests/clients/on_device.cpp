// Linked into a client, this moves each call's operands to the kinds of memory that PLACES lists, such as
// "ddd,hmp": one letter for each of A, B and C, for host, pinned, device or managed. Calls take them in turn.
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "cuda_calls.h"

namespace client {
namespace {

/// An injected fault may strike the program's own calls, which proves nothing either way.
void own_call(CUresult result) {
  if (result != CUDA_SUCCESS) _exit(own_call_failed);
}

class Placed {
 public:
  Placed(const Operand& original, char kind, CUstream stream)
      : original_(original), moved_(original), kind_(kind), stream_(stream) {
    if (original.size == 0) kind_ = 'h';
    if (kind_ == 'h') return;
    CUdeviceptr address = 0;
    if (kind_ == 'p') {
      own_call(cuMemHostAlloc(reinterpret_cast<void**>(&address), original.size, 0));
    } else if (kind_ == 'm') {
      own_call(cuMemAllocManaged(&address, original.size, CU_MEM_ATTACH_GLOBAL));
    } else {
      own_call(cuMemAlloc(&address, original.size));
    }
    moved_.data = std::bit_cast<std::byte*>(address);
    if (kind_ != 'd') {
      std::memcpy(moved_.data, original.data, original.size);
      return;
    }
    own_call(cuMemcpyHtoDAsync(address, original.data, original.size, stream));
    own_call(cuStreamSynchronize(stream));
  }
  ~Placed() {
    if (kind_ != 'h')
      own_call(kind_ == 'p' ? cuMemFreeHost(moved_.data)
                            : cuMemFree(std::bit_cast<CUdeviceptr>(moved_.data)));
  }
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;

  const Operand& operand() const { return moved_; }
  void bring_back() const {
    if (kind_ == 'p' || kind_ == 'm') std::memcpy(original_.data, moved_.data, moved_.size);
    if (kind_ != 'd') return;
    own_call(
        cuMemcpyDtoHAsync(original_.data, std::bit_cast<CUdeviceptr>(moved_.data), moved_.size, stream_));
    own_call(cuStreamSynchronize(stream_));
  }

 private:
  Operand original_;
  Operand moved_;
  char kind_;
  CUstream stream_;
};

/// On the last device, which is not the one that would be chosen for host operands.
CUstream start_thread() {
  int count = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  own_call(cuInit(0));
  own_call(cuDeviceGetCount(&count));
  own_call(cuDevicePrimaryCtxRetain(&context, count - 1));
  own_call(cuCtxPushCurrent(context));
  own_call(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

void place_and_call(const Operands& operands, const Use& use) {
  static std::atomic<std::size_t> calls = 0;
  thread_local CUstream stream = start_thread();
  const std::string all = std::getenv("PLACES");
  const std::string kinds = all.substr(calls++ % ((all.size() + 1) / 4) * 4);
  const Placed a(operands[0], kinds[0], stream);
  const Placed b(operands[1], kinds[1], stream);
  const Placed c(operands[2], kinds[2], stream);
  use({a.operand(), (operands[0].data == operands[1].data ? a : b).operand(), c.operand()});
  c.bring_back();
}

[[maybe_unused]] const auto installed = relocate = place_and_call;

}  // namespace
}  // namespace client
