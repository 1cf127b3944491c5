// The argument list of a LAPACK routine. Every argument is an address.
#pragma once

#include <array>
#include <initializer_list>

#include "base/fixed_list.h"
#include "base/routine.h"

namespace blasoff::lapack {

/// Named as in LAPACK's manual. Z and VL stand as `u`, VR as `vt`, S and WR as `w`, and the count M as
/// `found`.
// clang-format off
enum class Parameter : std::uint8_t {
  job, job_v, range, side, uplo, trans, diag, balance, sense, other_flag,
  m, n, k, nrhs, nb,
  a, lda, b, ldb, c, ldc, u, ldu, vt, ldvt, t, ldt, w, wi, tau,
  itype, ipiv, vl, vu, il, iu, abstol, found, isuppz, ifail, rcond, rank, ilo, ihi, scale, norm,
  work, lwork, rwork, lrwork, iwork, liwork, info,
  other,  ///< An argument that blasoff only passes on.
};
// clang-format on
inline constexpr std::size_t parameter_count = static_cast<std::size_t>(Parameter::other) + 1;

constexpr bool is_flag(Parameter p) {
  using enum Parameter;
  return p == job || p == job_v || p == range || p == side || p == uplo || p == trans || p == diag ||
         p == balance || p == sense || p == other_flag;
}
constexpr bool is_extent(Parameter p) {
  return p == Parameter::m || p == Parameter::n || p == Parameter::k || p == Parameter::nrhs;
}

inline constexpr std::size_t most_parameters = 30;

class Signature : public FixedList<Parameter, most_parameters> {
 public:
  /// Real routines lack `rwork` and `lrwork`, and complex ones `wi`. `info` is added at the end.
  Signature(Precision precision, std::initializer_list<Parameter> parameters);

  Signature() = default;
  /// With nothing left out, and no `info`.
  static Signature exactly(std::initializer_list<Parameter> parameters);

  bool has(Parameter wanted) const;
};

/// A call's arguments, by position and by name.
class Arguments {
 public:
  Arguments() = default;
  /// All are null at first.
  explicit Arguments(const Signature& signature);
  /// By position alone, for a routine that has no row.
  explicit Arguments(std::initializer_list<const void*> addresses);

  std::size_t size() const { return size_; }
  void*& at(std::size_t position) { return addresses_[position + 1]; }

  bool has(Parameter p) const { return places_[static_cast<std::size_t>(p)] != 0; }
  /// Null if the routine has no such parameter.
  void* operator[](Parameter p) const { return addresses_[places_[static_cast<std::size_t>(p)]]; }
  /// Does nothing if the routine has no such parameter.
  void set(Parameter p, void* address);

  /// Calls a LAPACK function. C callers often omit Fortran's string lengths, so fresh ones are passed.
  void pass_to(void* function) const;

 private:
  std::array<void*, most_parameters + 1> addresses_{};  ///< The first stays null, for absent parameters.
  std::array<std::uint8_t, parameter_count> places_{};
  std::size_t size_ = 0;
};

}  // namespace blasoff::lapack
