// One number of any precision, and its form in memory.
#pragma once

#include <cmath>
#include <complex>
#include <cstring>

#include "base/routine.h"

namespace blasoff {

/// Holds a value of every precision exactly.
using Scalar = std::complex<double>;

/// Calls `visit` with a zero of the precision's real type.
template <class Visitor>
decltype(auto) with_real_type(Precision precision, Visitor&& visit) {
  return is_double(precision) ? visit(0.0) : visit(0.0F);
}

/// Calls `visit` with a zero of the precision's element type.
template <class Visitor>
decltype(auto) with_element_type(Precision precision, Visitor&& visit) {
  return with_real_type(precision, [&]<class Real>(Real zero) {
    return is_complex(precision) ? visit(std::complex<Real>()) : visit(zero);
  });
}

/// The distance from 1 to the next larger number.
constexpr double epsilon_of(Precision precision) { return is_double(precision) ? 0x1p-52 : 0x1p-23; }

// std::abs and std::norm of a complex number would need libm, and the library links only libc.
inline double size_of(double value) { return std::fabs(value); }
inline double size_of(Scalar value) { return std::fabs(value.real()) + std::fabs(value.imag()); }
inline double square_of(double value) { return value * value; }
inline double square_of(Scalar value) { return square_of(value.real()) + square_of(value.imag()); }

inline Scalar load(Precision precision, const void* address) {
  return with_real_type(precision, [&](auto zero) {
    std::array<decltype(zero), 2> parts{};
    std::memcpy(parts.data(), address, element_bytes(precision));
    return Scalar(parts[0], parts[1]);
  });
}

inline void store(Precision precision, void* address, Scalar value) {
  with_real_type(precision, [&](auto zero) {
    using Real = decltype(zero);
    const std::array parts{static_cast<Real>(value.real()), static_cast<Real>(value.imag())};
    std::memcpy(address, parts.data(), element_bytes(precision));
  });
}

/// A scalar as a BLAS takes it by address. cuDoubleComplex needs the alignment.
struct alignas(16) StoredScalar {
  std::array<std::byte, 16> bytes{};
  StoredScalar(Precision precision, Scalar value) { store(precision, bytes.data(), value); }
};

}  // namespace blasoff
