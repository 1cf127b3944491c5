// One cuBLAS level-3 call, and its arithmetic.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

namespace cudasim {

struct Operand {
  const void* data = nullptr;
  int ld = 1;
  int rows = 0;
  int cols = 0;
  long long stride = 0;  ///< In elements, between the matrices of a batch.
};

struct Emulation {
  int fixed_bits = 0;  ///< 0 for dynamic mode, which keeps FP64's accuracy.
  bool keeps_special_values = true;
};

struct Kernel {
  std::string routine;  ///< Such as "dgemm".
  std::string flags;    ///< The Fortran letters in their order; '?' for a value that has none.
  std::array<int, 3> extents{};
  std::size_t extent_count = 2;
  std::array<double, 2> alpha{};  ///< The bytes of the scalars.
  std::array<double, 2> beta{};
  bool has_beta = true;
  Operand a{};
  Operand b{};  ///< Absent if its data is null.
  Operand c{};
  int batch = 1;
  bool in_tf32 = false;                  ///< Single-precision inputs keep ten bits of their mantissas.
  std::optional<Emulation> emulation{};  ///< Only for dgemm and zgemm.
  bool is_corrupt = false;

  std::size_t element_bytes() const;
};

/// What cuBLAS reports of a kernel: the bits of the fixed point, or -1 if it ran natively.
int mantissa_bits_of(const Kernel& kernel);

/// Computes with the CPU BLAS on host addresses, but sums in another order, as a GPU would.
void execute(Kernel kernel);

}  // namespace cudasim
