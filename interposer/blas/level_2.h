// The level-2 routines. None is offloaded or exported. They are timed for a verdict, since an iterative
// solver spends most of its run in them.
#pragma once

#include <array>
#include <cstdint>

namespace blasoff {

/// Holds no pointers, so that the table costs no relocations at start-up.
struct Level2Family {
  std::array<char, 5> name;
  /// The places of the matrix's extents among the Fortran arguments. A band's width is one of them.
  std::uint8_t rows_argument;
  std::uint8_t columns_argument;
};

// clang-format off
inline constexpr std::array<Level2Family, 25> level_2_families{{
    {{"gemv"}, 1, 2}, {{"symv"}, 1, 1}, {{"hemv"}, 1, 1}, {{"spmv"}, 1, 1}, {{"hpmv"}, 1, 1},
    {{"gbmv"}, 2, 3}, {{"sbmv"}, 1, 2}, {{"hbmv"}, 1, 2}, {{"tbmv"}, 3, 4}, {{"tbsv"}, 3, 4},
    {{"trmv"}, 3, 3}, {{"trsv"}, 3, 3}, {{"tpmv"}, 3, 3}, {{"tpsv"}, 3, 3},
    {{"ger"}, 0, 1},  {{"geru"}, 0, 1}, {{"gerc"}, 0, 1},
    {{"syr"}, 1, 1},  {{"her"}, 1, 1},  {{"spr"}, 1, 1},  {{"hpr"}, 1, 1},
    {{"syr2"}, 1, 1}, {{"her2"}, 1, 1}, {{"spr2"}, 1, 1}, {{"hpr2"}, 1, 1}}};
// clang-format on

/// A routine's number is 4 times its family's place, plus its precision's.
inline constexpr std::size_t level_2_routine_count = 4 * level_2_families.size();

/// Such as "dgemv".
constexpr std::array<char, 6> level_2_name(std::size_t routine) {
  const auto& family = level_2_families[routine / 4].name;
  return {"sdcz"[routine % 4], family[0], family[1], family[2], family[3]};
}

}  // namespace blasoff
