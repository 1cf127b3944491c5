// The ways in which BLAS libraries spell a routine's symbol.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace blasoff {

enum class Convention : std::uint8_t { fortran, cblas, lapacke };
enum class Letters : std::uint8_t { lower, upper };
/// The size of a BLAS integer. ILP64 libraries also use the plain names, so those must be probed.
enum class Width : std::uint8_t { probed, lp64, ilp64 };

// convention, prefix, letters, suffix, width
#define BLASOFF_FORTRAN_SPELLINGS(X, ...)           \
  X(fortran, , lower, _, probed, __VA_ARGS__)       \
  X(fortran, , lower, , probed, __VA_ARGS__)        \
  X(fortran, , upper, , probed, __VA_ARGS__)        \
  X(fortran, , upper, _, probed, __VA_ARGS__)       \
  X(fortran, , lower, _64_, ilp64, __VA_ARGS__)     \
  X(fortran, , lower, _64, ilp64, __VA_ARGS__)      \
  X(fortran, , upper, _64, ilp64, __VA_ARGS__)      \
  X(fortran, scipy_, lower, _, probed, __VA_ARGS__) \
  X(fortran, scipy_, lower, _64_, ilp64, __VA_ARGS__)
#define BLASOFF_SPELLINGS(X, ...)                      \
  BLASOFF_FORTRAN_SPELLINGS(X, __VA_ARGS__)            \
  X(cblas, cblas_, lower, , probed, __VA_ARGS__)       \
  X(cblas, cblas_, lower, 64_, ilp64, __VA_ARGS__)     \
  X(cblas, cblas_, lower, _64, ilp64, __VA_ARGS__)     \
  X(cblas, scipy_cblas_, lower, , probed, __VA_ARGS__) \
  X(cblas, scipy_cblas_, lower, 64_, ilp64, __VA_ARGS__)

#define BLASOFF_LAPACKE_SPELLINGS(X, ...)                       \
  X(lapacke, LAPACKE_, lower, , probed, __VA_ARGS__)            \
  X(lapacke, LAPACKE_, lower, 64_, ilp64, __VA_ARGS__)          \
  X(lapacke, LAPACKE_, lower, _64, ilp64, __VA_ARGS__)          \
  X(lapacke, scipy_LAPACKE_, lower, , probed, __VA_ARGS__)      \
  X(lapacke, scipy_LAPACKE_, lower, 64_, ilp64, __VA_ARGS__)    \
  X(lapacke, LAPACKE_, lower, _work, probed, __VA_ARGS__)       \
  X(lapacke, LAPACKE_, lower, _work64_, ilp64, __VA_ARGS__)     \
  X(lapacke, LAPACKE_, lower, _work_64, ilp64, __VA_ARGS__)     \
  X(lapacke, scipy_LAPACKE_, lower, _work, probed, __VA_ARGS__) \
  X(lapacke, scipy_LAPACKE_, lower, _work64_, ilp64, __VA_ARGS__)

/// Holds no pointers, so that tables of spellings cost no relocations at start-up.
struct Spelling {
  Convention convention;
  std::array<char, 15> prefix;
  Letters letters;
  std::array<char, 9> suffix;
  Width width;

  using Symbol = std::array<char, 36>;

  /// Whether this is a spelling of LAPACKE's `_work` functions.
  constexpr bool takes_workspace() const { return std::string_view(suffix.data()).starts_with("_work"); }

  /// The symbol of a lower-case routine name such as "dgemm".
  constexpr Symbol spell(std::string_view routine) const {
    Symbol symbol{};
    std::size_t size = 0;
    const auto append = [&](char c) {
      symbol[size] = c;
      ++size;
    };
    for (const char c : std::string_view(prefix.data())) append(c);
    for (const char c : routine)
      append(letters == Letters::upper && c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c);
    for (const char c : std::string_view(suffix.data())) append(c);
    return symbol;
  }
};

#define BLASOFF_SPELLING(convention, prefix, letters, suffix, width) \
  ::blasoff::Spelling { Convention::convention, {#prefix}, Letters::letters, {#suffix}, Width::width }
#define BLASOFF_SPELLING_ROW(convention, prefix, letters, suffix, width, ...) \
  BLASOFF_SPELLING(convention, prefix, letters, suffix, width),
inline constexpr std::array spellings{BLASOFF_SPELLINGS(BLASOFF_SPELLING_ROW, )};
inline constexpr std::array lapacke_spellings{BLASOFF_LAPACKE_SPELLINGS(BLASOFF_SPELLING_ROW, )};
#undef BLASOFF_SPELLING_ROW

}  // namespace blasoff
