#include "matrix.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace client {
namespace {

bool is_single(char precision) { return precision == 's' || precision == 'c'; }

template <class Real>
Number read(const void* address, std::size_t bytes) {
  std::array<Real, 2> parts{};
  std::memcpy(parts.data(), address, bytes);
  return {parts[0], parts[1]};
}

}  // namespace

Number fetch(char precision, const void* address) {
  return (is_single(precision) ? read<float> : read<double>)(address, element_bytes(precision));
}

std::size_t element_bytes(char precision) {
  if (precision == 's') return 4;
  return precision == 'z' ? 16 : 8;
}

Number put(char precision, void* address, Number value) {
  const std::complex<float> single(value);
  std::memcpy(address, is_single(precision) ? static_cast<const void*>(&single) : &value,
              element_bytes(precision));
  return fetch(precision, address);
}

Matrix::Matrix(char precision, bool row_major, std::int64_t rows, std::int64_t cols, std::int64_t padding)
    : rows(rows),
      cols(cols),
      ld(std::max<std::int64_t>(1, row_major ? cols : rows) + padding),
      precision_(precision),
      row_major_(row_major) {
  const auto page = static_cast<std::size_t>(getpagesize());
  size = rows > 0 && cols > 0 ? offset(rows - 1, cols - 1) + element_bytes(precision) : 0;
  usable_ = (size + page - 1) / page * page;
  mapping_ =
      static_cast<std::byte*>(mmap(nullptr, usable_ + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(mapping_, usable_, PROT_READ | PROT_WRITE);
  data = mapping_ + usable_ - size;
  std::memset(data, 0xff, size);
}

Matrix::~Matrix() { munmap(mapping_, usable_ + getpagesize()); }

Number Matrix::get(std::int64_t i, std::int64_t j) const { return fetch(precision_, data + offset(i, j)); }

void Matrix::make_read_only() const { mprotect(mapping_, usable_, PROT_READ); }

}  // namespace client
