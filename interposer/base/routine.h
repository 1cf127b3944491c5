// The routines of BLAS and LAPACK that blasoff knows: each is a family in a precision.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lapack_routine_list.h"

namespace blasoff {

enum class Precision : std::uint8_t { s, d, c, z };

enum class FamilyKind : std::uint8_t {
  level_3,
  offloaded,  ///< A LAPACK routine that can run on a GPU.
  linpack,    ///< The same, but one of R's versions of LINPACK.
  timed,      ///< A LAPACK routine that is timed for the report, and never offloaded.
};

// The name in real precisions, the name in complex ones, the precisions that exist, and the kind. LAPACK's
// list is made from the rows in lapack/routines.
#define BLASOFF_BLAS_FAMILIES(X) \
  X(gemm, gemm, sdcz, level_3)   \
  X(gemmt, gemmt, sdcz, level_3) \
  X(symm, symm, sdcz, level_3)   \
  X(hemm, hemm, cz, level_3)     \
  X(syrk, syrk, sdcz, level_3)   \
  X(herk, herk, cz, level_3)     \
  X(syr2k, syr2k, sdcz, level_3) \
  X(her2k, her2k, cz, level_3)   \
  X(trmm, trmm, sdcz, level_3)   \
  X(trsm, trsm, sdcz, level_3)

#define BLASOFF_ENUMERATOR(real, ...) real,
enum class Family : std::uint8_t {
  BLASOFF_BLAS_FAMILIES(BLASOFF_ENUMERATOR) BLASOFF_LAPACK_FAMILIES(BLASOFF_ENUMERATOR)
};
#undef BLASOFF_ENUMERATOR

/// Holds no pointers, so that `family_infos` costs no relocations at start-up.
struct FamilyInfo {
  std::array<char, 8> real_name;
  std::array<char, 8> complex_name;
  std::array<char, 5> precisions;
  FamilyKind kind;
};

#define BLASOFF_INFO(real, complex, precisions, kind) \
  FamilyInfo{{#real}, {#complex}, {#precisions}, FamilyKind::kind},
inline constexpr std::size_t blas_family_count = std::array{BLASOFF_BLAS_FAMILIES(BLASOFF_INFO)}.size();
inline constexpr std::array family_infos{BLASOFF_BLAS_FAMILIES(BLASOFF_INFO)
                                             BLASOFF_LAPACK_FAMILIES(BLASOFF_INFO)};
#undef BLASOFF_INFO

constexpr const FamilyInfo& info_of(Family family) { return family_infos[static_cast<std::size_t>(family)]; }

inline constexpr std::string_view precision_letters = "sdcz";

constexpr bool is_complex(Precision p) { return p == Precision::c || p == Precision::z; }
constexpr bool is_double(Precision p) { return p == Precision::d || p == Precision::z; }
constexpr std::int64_t element_bytes(Precision p) {
  return (is_double(p) ? 8L : 4L) * (is_complex(p) ? 2 : 1);
}

constexpr bool is_lapack(Family f) { return info_of(f).kind != FamilyKind::level_3; }
constexpr bool is_only_timed(Family f) { return info_of(f).kind == FamilyKind::timed; }

constexpr bool is_hermitian(Family f) { return f == Family::hemm || f == Family::herk || f == Family::her2k; }
/// Overwrites B in place, so that tiles depend on one another.
constexpr bool is_sweep(Family f) { return f == Family::trmm || f == Family::trsm; }
/// A is square, stored as one triangle, and multiplies from the left or the right.
constexpr bool has_side(Family f) { return f == Family::symm || f == Family::hemm || is_sweep(f); }
constexpr bool is_rank_k(Family f) { return f == Family::syrk || f == Family::herk; }
constexpr bool is_rank_2k(Family f) { return f == Family::syr2k || f == Family::her2k; }
constexpr bool is_rank_update(Family f) { return is_rank_k(f) || is_rank_2k(f); }
constexpr bool writes_triangle(Family f) { return f == Family::gemmt || is_rank_update(f); }

struct Routine {
  Precision precision = Precision::d;
  Family family = Family::gemm;

  /// Indices cover every pair, including the real Hermitian ones that do not exist. BLAS comes first.
  static constexpr std::size_t blas_count = precision_letters.size() * blas_family_count;
  static constexpr std::size_t index_count = precision_letters.size() * family_infos.size();
  static constexpr Routine at(std::size_t index) {
    return {static_cast<Precision>(index % precision_letters.size()),
            static_cast<Family>(index / precision_letters.size())};
  }
  constexpr std::size_t index() const {
    return static_cast<std::size_t>(family) * precision_letters.size() + static_cast<std::size_t>(precision);
  }

  constexpr bool exists() const {
    return std::string_view(info_of(family).precisions.data()).find(precision_name()) !=
           std::string_view::npos;
  }
  constexpr Precision real_precision() const { return is_double(precision) ? Precision::d : Precision::s; }
  constexpr Precision alpha_precision() const {
    return family == Family::herk ? real_precision() : precision;
  }
  constexpr Precision beta_precision() const {
    return family == Family::herk || family == Family::her2k ? real_precision() : precision;
  }

  constexpr std::string_view precision_name() const {
    return precision_letters.substr(static_cast<std::size_t>(precision), 1);
  }
  constexpr std::string_view family_name() const {
    return is_complex(precision) ? info_of(family).complex_name.data() : info_of(family).real_name.data();
  }
  std::string name() const { return std::string(precision_name()).append(family_name()); }

  static std::optional<Routine> named(std::string_view name) {
    for (std::size_t i = 0; i < index_count; ++i) {
      if (at(i).exists() && name.starts_with(at(i).precision_name()) && name.substr(1) == at(i).family_name())
        return at(i);
    }
    return std::nullopt;
  }

  friend constexpr bool operator==(Routine, Routine) = default;
};

}  // namespace blasoff
