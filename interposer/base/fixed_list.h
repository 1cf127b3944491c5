#pragma once

#include <array>
#include <cstddef>

namespace blasoff {

/// A short list that allocates nothing.
template <class T, std::size_t capacity>
class FixedList {
 public:
  T& add(const T& item) {
    T& added = items_.at(size_);
    added = item;
    ++size_;
    return added;
  }
  void clear() { size_ = 0; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T* begin() { return items_.data(); }
  T* end() { return items_.data() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return items_.data() + size_; }

 private:
  std::array<T, capacity> items_{};
  std::size_t size_ = 0;
};

}  // namespace blasoff
