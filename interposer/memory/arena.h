// Blocks of one kind of CUDA memory, cut into pieces and kept for later calls.
#pragma once

#include <span>
#include <vector>

#include "cuda/device.h"

namespace blasoff {

/// For one thread at a time. Destroying it frees nothing.
class Arena {
 public:
  Arena(const cuda::Context& context, Location location) : context_(context), location_(location) {}

  std::int64_t held_bytes() const;
  /// The most that `take` can give without allocating.
  std::int64_t largest_gap() const;

  std::span<std::byte> take(std::int64_t bytes);
  void give_back(std::span<std::byte> memory) noexcept;
  /// Gives up every block, for the caller to free. None may be in use.
  std::vector<std::byte*> detach_blocks();

 private:
  struct Piece {
    std::byte* first;
    std::int64_t bytes;
    bool starts_block;
    bool is_free;
  };

  const cuda::Context& context_;
  Location location_;
  std::vector<Piece> pieces_;  ///< The pieces of each block are together, and in order.
};

}  // namespace blasoff
