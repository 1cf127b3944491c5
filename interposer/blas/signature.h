// The argument list of each routine, as data and as C++ types.
#pragma once

#include <bit>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "base/routine.h"
#include "blas/spelling.h"

namespace blasoff {

// clang-format off
enum class Role : std::uint8_t {
  layout, op_a, op_b, side, uplo, diag, m, n, k, alpha, beta, a, lda, b, ldb, c, ldc,
  stride_a, stride_b, stride_c, count, group_sizes,
};
// clang-format on

/// gemm_batch_strided has a stride for each operand. gemm_batch has an array for each argument, with an
/// entry for each group of like products, or for each matrix.
enum class BatchForm : std::uint8_t { single, strided, grouped };

inline constexpr std::size_t most_arguments = 18;

class BlasSignature {
 public:
  constexpr BlasSignature(Convention convention, Family family, BatchForm form = BatchForm::single) {
    using enum Role;
    if (convention == Convention::cblas) add({layout});
    if (family == Family::gemm) add({op_a, op_b, m, n, k});
    if (family == Family::gemmt) add({uplo, op_a, op_b, n, k});
    if (family == Family::symm || family == Family::hemm) add({side, uplo, m, n});
    if (is_rank_update(family)) add({uplo, op_a, n, k});
    if (is_sweep(family)) add({side, uplo, op_a, diag, m, n});
    add({alpha, a, lda});
    if (form == BatchForm::strided) add({stride_a});
    if (!is_sweep(family) && !is_rank_k(family)) add({b, ldb});
    if (form == BatchForm::strided) add({stride_b});
    if (!is_sweep(family)) add({beta});
    add({c, ldc});
    if (form == BatchForm::strided) add({stride_c, count});
    if (form == BatchForm::grouped) add({count, group_sizes});
  }

  constexpr std::size_t size() const { return size_; }
  constexpr Role operator[](std::size_t position) const { return roles_[position]; }
  constexpr bool has(Role role) const { return position_of(role) < size_; }
  constexpr std::size_t position_of(Role role) const {
    std::size_t position = 0;
    while (position < size_ && roles_[position] != role) ++position;
    return position;
  }
  /// Fortran passes a hidden length for each flag, and the flags come first.
  constexpr std::size_t flag_count() const { return position_of(has(Role::m) ? Role::m : Role::n); }

 private:
  constexpr void add(std::initializer_list<Role> roles) {
    for (const Role role : roles) {
      roles_[size_] = role;
      ++size_;
    }
  }

  std::array<Role, most_arguments> roles_{};
  std::size_t size_ = 0;
};

/// One argument exactly as it was passed: an address, an integer register, or a real scalar.
class Argument {
 public:
  Argument() = default;
  template <class T>
  explicit Argument(T value) : bits_(std::bit_cast<Bits<T>>(value)) {}
  template <class T>
  T as() const {
    return std::bit_cast<T>(static_cast<Bits<T>>(bits_));
  }

 private:
  template <class T>
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::uint64_t bits_ = 0;
};
using BlasArguments = std::array<Argument, most_arguments>;

enum class Passing : std::uint8_t { address, integer, real32, real64 };

constexpr Passing passing_of(Convention convention, Routine routine, Role role,
                             BatchForm form = BatchForm::single) {
  if (form == BatchForm::grouped && role != Role::layout && role != Role::count) return Passing::address;
  if (convention == Convention::fortran || role == Role::a || role == Role::b || role == Role::c) {
    return Passing::address;
  }
  if (role != Role::alpha && role != Role::beta) return Passing::integer;
  const Precision precision = role == Role::alpha ? routine.alpha_precision() : routine.beta_precision();
  if (is_complex(precision)) return Passing::address;
  return is_double(precision) ? Passing::real64 : Passing::real32;
}

/// Integers keep all 64 bits of their register or stack slot, which suits a callee of either width.
template <Passing passing>
using PassedAs =
    std::conditional_t<passing == Passing::address, void*,
                       std::conditional_t<passing == Passing::integer, std::int64_t,
                                          std::conditional_t<passing == Passing::real32, float, double>>>;

template <Convention convention, Routine routine, BatchForm form = BatchForm::single>
struct Prototype {
  static constexpr BlasSignature signature{convention, routine.family, form};

  template <std::size_t position>
  using Parameter = PassedAs<passing_of(convention, routine, signature[position], form)>;

  /// Calls a BLAS function. C callers often omit Fortran's string lengths, so fresh ones are passed.
  [[gnu::always_inline]] static void invoke(void* function, const BlasArguments& arguments) {
    constexpr std::size_t lengths = convention == Convention::fortran ? signature.flag_count() : 0;
    invoke(function, arguments, std::make_index_sequence<signature.size()>{},
           std::make_index_sequence<lengths>{});
  }

 private:
  template <std::size_t... position, std::size_t... length>
  [[gnu::always_inline]] static void invoke(void* function, const BlasArguments& arguments,
                                            std::index_sequence<position...>,
                                            std::index_sequence<length...>) {
    reinterpret_cast<void (*)(Parameter<position>..., decltype(length)...)>(function)(
        arguments[position].template as<Parameter<position>>()..., (length * 0 + 1)...);
  }
};

/// `Prototype::invoke` for a routine known only at run time.
void invoke(Convention convention, Routine routine, BatchForm form, void* function,
            const BlasArguments& arguments);

}  // namespace blasoff
