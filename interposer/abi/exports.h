// The exported symbols: one table of routines, crossed with the table of spellings.
#pragma once

#include <algorithm>

#include "base/routine.h"
#include "blas/signature.h"
#include "blas/spelling.h"

namespace blasoff {

// precisions, name, NAME, family, form
#define BLASOFF_ROUTINES(X)                                       \
  X(EVERY, gemm, GEMM, gemm, single)                              \
  X(COMPLEX, gemm3m, GEMM3M, gemm, single)                        \
  X(EVERY, gemm_batch, GEMM_BATCH, gemm, grouped)                 \
  X(EVERY, gemm_batch_strided, GEMM_BATCH_STRIDED, gemm, strided) \
  X(EVERY, gemmt, GEMMT, gemmt, single)                           \
  X(EVERY, gemmtr, GEMMTR, gemmt, single)                         \
  X(EVERY, symm, SYMM, symm, single)                              \
  X(COMPLEX, hemm, HEMM, hemm, single)                            \
  X(EVERY, syrk, SYRK, syrk, single)                              \
  X(COMPLEX, herk, HERK, herk, single)                            \
  X(EVERY, syr2k, SYR2K, syr2k, single)                           \
  X(COMPLEX, her2k, HER2K, her2k, single)                         \
  X(EVERY, trmm, TRMM, trmm, single)                              \
  X(EVERY, trsm, TRSM, trsm, single)

// These call X(precision, name, NAME, family, form) for each precision of a row.
#define BLASOFF_IN(X, p, P, name, NAME, ...) X(p, p##name, P##NAME, __VA_ARGS__)
#define BLASOFF_IN_COMPLEX(X, ...) BLASOFF_IN(X, c, C, __VA_ARGS__) BLASOFF_IN(X, z, Z, __VA_ARGS__)
#define BLASOFF_IN_REAL(X, ...) BLASOFF_IN(X, s, S, __VA_ARGS__) BLASOFF_IN(X, d, D, __VA_ARGS__)
#define BLASOFF_IN_EVERY(X, ...) BLASOFF_IN_REAL(X, __VA_ARGS__) BLASOFF_IN_COMPLEX(X, __VA_ARGS__)

/// Holds no pointers, so that a table of them costs no relocations at start-up.
struct ExportedRoutine {
  Routine routine;
  BatchForm form;
  std::array<char, 20> name;  ///< Such as "zgemm3m", which is another name for the routine zgemm.
};

#define BLASOFF_ROW(p, name, NAME, family, form) \
  ExportedRoutine{{Precision::p, Family::family}, BatchForm::form, {#name}},
#define BLASOFF_ROWS(precisions, ...) BLASOFF_IN_##precisions(BLASOFF_ROW, __VA_ARGS__)
inline constexpr std::array exported_routines{BLASOFF_ROUTINES(BLASOFF_ROWS)
                                                  BLASOFF_LAPACK_EXPORTS(BLASOFF_ROW)};
inline constexpr std::array lapacke_routines{BLASOFF_LAPACKE_EXPORTS(BLASOFF_ROW)};
#undef BLASOFF_ROWS
#undef BLASOFF_ROW

/// LAPACK's rows have only the Fortran spellings, which come first.
inline constexpr std::size_t fortran_spellings =
    std::ranges::count(spellings, Convention::fortran, &Spelling::convention);

/// One exported symbol, by its place in the order of the stubs: first BLAS's, then LAPACK's, then LAPACKE's.
struct Export {
  static constexpr std::size_t blas_rows = std::ranges::count_if(
      exported_routines, [](const ExportedRoutine& row) { return !is_lapack(row.routine.family); });
  static constexpr std::size_t first_of_lapack = blas_rows * spellings.size();
  static constexpr std::size_t first_of_lapacke =
      first_of_lapack + (exported_routines.size() - blas_rows) * fortran_spellings;
  static constexpr std::size_t count = first_of_lapacke + lapacke_routines.size() * lapacke_spellings.size();

  std::size_t index;

  /// LAPACKE counts as LAPACK too.
  bool is_of_lapack() const { return index >= first_of_lapack; }
  bool is_of_lapacke() const { return index >= first_of_lapacke; }
  const ExportedRoutine& row() const {
    if (is_of_lapacke()) return lapacke_routines[(index - first_of_lapacke) / lapacke_spellings.size()];
    if (is_of_lapack()) return exported_routines[blas_rows + (index - first_of_lapack) / fortran_spellings];
    return exported_routines[index / spellings.size()];
  }
  const Spelling& spelling() const {
    if (is_of_lapacke()) return lapacke_spellings[(index - first_of_lapacke) % lapacke_spellings.size()];
    if (is_of_lapack()) return spellings[(index - first_of_lapack) % fortran_spellings];
    return spellings[index % spellings.size()];
  }
  Spelling::Symbol symbol() const { return spelling().spell(row().name.data()); }
};

}  // namespace blasoff
