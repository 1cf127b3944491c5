// Staging memory that is handed out and given back in the same order.
#pragma once

#include <optional>
#include <span>

#include "blas/view.h"
#include "plan/memory_need.h"

namespace blasoff {

class Ring {
 public:
  struct Block {
    std::byte* data = nullptr;
    std::int64_t end = 0;
  };

  /// The memory must hold two of the largest block, so that a block always fits beside the gap at the wrap.
  explicit Ring(std::span<std::byte> memory) : memory_(memory) {}

  std::optional<Block> take(std::int64_t bytes) {
    const std::int64_t capacity = std::ssize(memory_);
    bytes = round_up(bytes, staging_alignment);
    const std::int64_t start = taken_ % capacity + bytes > capacity ? round_up(taken_, capacity) : taken_;
    if (start + bytes - returned_ > capacity) return std::nullopt;
    taken_ = start + bytes;
    return Block{memory_.data() + start % capacity, taken_};
  }

  void give_back(const Block& block) { returned_ = std::max(returned_, block.end); }

 private:
  std::span<std::byte> memory_;
  std::int64_t taken_ = 0;
  std::int64_t returned_ = 0;
};

}  // namespace blasoff
