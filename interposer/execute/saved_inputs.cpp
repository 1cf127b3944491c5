#include "execute/saved_inputs.h"

#include <sys/mman.h>

#include "execute/strips.h"

namespace blasoff {
namespace {

constexpr std::int64_t huge_page = 2 << 20;
constexpr std::int64_t small_page = 4 << 10;

/// A triangle gets the addresses of a square, and only the pages that it touches take memory.
std::int64_t touched_bytes(std::span<const View> inputs) {
  double bytes = 0;
  for (const View& input : inputs) {
    const auto whole = static_cast<double>(staged_pitch(input) * input.cols);
    bytes += std::min(whole, input.bytes() + static_cast<double>(small_page * input.cols));
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace

SavedInputs::SavedInputs(std::span<const View> inputs) : claim_(touched_bytes(inputs)) {
  for (const View& input : inputs) {
    if (input.empty()) continue;
    Saved& saved = saved_.emplace_back();
    saved.copy = {.tile = input, .cols = {0, input.cols}, .staged_pitch = staged_pitch(input)};
    const bool is_large = saved.copy.bytes() >= 2 * huge_page;
    const std::int64_t alignment = is_large ? huge_page : staging_alignment;
    const std::int64_t bytes = round_up(saved.copy.bytes(), alignment);
    saved.memory.reset(std::aligned_alloc(alignment, bytes));
    if (!saved.memory) throw std::bad_alloc();
    // Huge pages are far quicker to fault in, but would give a triangle the memory of its whole square.
    const bool leaves_much_untouched = input.bytes() < 0.75 * static_cast<double>(saved.copy.bytes());
    if (is_large) madvise(saved.memory.get(), bytes, leaves_much_untouched ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    saved.copy.staged = static_cast<std::byte*>(saved.memory.get());
  }
}

void SavedInputs::start(CopyPool::Client& copies) {
  if (has_copies_) return;
  has_copies_ = true;
  for (Saved& saved : saved_) copies.start(saved.job, saved.copy);
}

void SavedInputs::finish(CopyPool::Client& copies) {
  finish_jobs(copies, saved_);
  if (has_copies_) claim_.settle();
}

void SavedInputs::copy_now() {
  for (const Saved& saved : saved_) copy_columns(saved.copy, saved.copy.cols);
  has_copies_ = true;
  claim_.settle();
}

void SavedInputs::restore() const {
  if (!has_copies_) return;
  for (const Saved& saved : saved_) {
    Copy back = saved.copy;
    back.direction = Direction::unpack;
    copy_columns(back, back.cols);
  }
}

View SavedInputs::as_before(const View& matrix) const {
  for (const Saved& saved : saved_) {
    if (!has_copies_ || saved.copy.tile.data != matrix.data) continue;
    View copy = matrix;
    copy.data = saved.copy.staged;
    copy.ld = saved.copy.staged_pitch / matrix.element_bytes;
    return copy;
  }
  return matrix;
}

lapack::Problem SavedInputs::as_before(lapack::Problem problem) const {
  problem.a = as_before(problem.a);
  problem.b = as_before(problem.b);
  return problem;
}

}  // namespace blasoff
