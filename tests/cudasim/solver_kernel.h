// One cuSOLVER call, and its arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace cudasim {

struct Matrix {
  const void* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t cols = 1;
  std::int64_t ld = 1;
  bool is_written = false;
};

struct SolverKernel {
  char precision = 'd';
  std::string routine;  ///< Such as "syevd", also in complex precisions.
  std::string flags{};  ///< The Fortran letters in their order; '?' for a value that has none.
  int itype = 1;
  Matrix a{};
  Matrix b{};  ///< Also U, and ormqr's C.
  Matrix v{};
  Matrix vector{};  ///< Pivots, values or tau.
  int* info = nullptr;
  double* perturbation = nullptr;  ///< In the host's memory.
  bool is_corrupt = false;
  bool is_emulated = false;

  std::size_t element_bytes() const { return precision == 's' ? 4 : (precision == 'z' ? 16 : 8); }
  std::size_t vector_element_bytes() const;
  double flops() const;
};

/// Computes with the CPU's LAPACK on host addresses, and then differs from it in each way that cuSOLVER may.
void execute(const SolverKernel& kernel);

}  // namespace cudasim
