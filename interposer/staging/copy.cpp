#include "staging/copy.h"

#include "staging/streaming.h"

namespace blasoff {
namespace {

template <class Real>
void add_scaled(Real* __restrict old, const Real* __restrict fresh, std::int64_t count, Scalar beta) {
  const auto re = static_cast<Real>(beta.real());
  const auto im = static_cast<Real>(beta.imag());
  if (im == 0) {
    for (std::int64_t i = 0; i < count; ++i) old[i] = fresh[i] + re * old[i];
    return;
  }
  for (std::int64_t i = 0; i < count; i += 2) {
    const Real x = old[i];
    const Real y = old[i + 1];
    old[i] = fresh[i] + (re * x - im * y);
    old[i + 1] = fresh[i + 1] + (re * y + im * x);
  }
}

void unpack_run(const Copy& copy, std::byte* user, const std::byte* staged, std::int64_t bytes) {
  if (copy.beta == 0.0) return stream_bytes(user, staged, bytes, copy.staged_pitch);
  // The hardware's prefetcher stops at each page, and is slow to find the next column.
  constexpr std::int64_t step = 512;
  constexpr std::int64_t line_bytes = 64;
  const std::int64_t ahead = bytes <= 16 << 10 ? copy.tile.pitch_bytes() : 4 << 10;
  with_real_type(copy.precision, [&](auto zero) {
    using Real = decltype(zero);
    for (std::int64_t at = 0; at < bytes; at += step) {
      for (std::int64_t line = at; line < at + step; line += line_bytes) {
        __builtin_prefetch(user + line + ahead);
        __builtin_prefetch(staged + line + (2 << 10));
      }
      add_scaled(reinterpret_cast<Real*>(user + at), reinterpret_cast<const Real*>(staged + at),
                 std::min(step, bytes - at) / sizeof(Real), copy.beta);
    }
  });
}

}  // namespace

void copy_columns(const Copy& copy, Range cols) {
  const View& tile = copy.tile;
  // Columns that follow one another on both sides make one run.
  const std::int64_t column_bytes = tile.rows * tile.element_bytes;
  const bool dense =
      tile.part == Part::full && tile.pitch_bytes() == column_bytes && copy.staged_pitch == column_bytes;
  std::int64_t step = 1;
  for (std::int64_t next = cols.first; next < cols.end(); next += step) {
    const std::int64_t col = next % tile.cols;
    if (dense) step = std::min(cols.end() - next, tile.cols - col);
    const Range rows = tile.rows_in({col, 1});
    std::byte* user =
        tile.layer_data(next / tile.cols) + col * tile.pitch_bytes() + rows.first * tile.element_bytes;
    std::byte* staged =
        copy.staged + (next - copy.cols.first) * copy.staged_pitch + rows.first * tile.element_bytes;
    const std::int64_t bytes = rows.size * tile.element_bytes * step;
    const bool packs = copy.direction == Direction::pack;
    if (packs) {
      stream_bytes(staged, user, bytes, tile.pitch_bytes());
    } else {
      unpack_run(copy, user, staged, bytes);
    }
    if (copy.scan != nullptr) copy.scan->add(copy.precision, packs ? user : staged, bytes);
    if (!copy.real_diagonal || col >= tile.rows) continue;
    const std::int64_t diagonal = (col - rows.first) * tile.element_bytes;
    store(copy.precision, (packs ? staged : user) + diagonal, load(copy.precision, user + diagonal).real());
  }
  finish_streaming();
}

}  // namespace blasoff
