#include "execute/saved_inputs.h"

#include "execute/strips.h"

namespace blasoff {
namespace {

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
    const bool is_mostly_used = input.bytes() >= 0.75 * static_cast<double>(saved.copy.bytes());
    saved.memory = allocate_untouched(saved.copy.bytes(), is_mostly_used);
    saved.copy.staged = saved.memory.get();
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
