#pragma once

#include <string>
#include <string_view>

namespace blasoff {

/// Finds the known word that a mistyped word was probably meant to be.
class Suggestion {
 public:
  explicit Suggestion(std::string_view typed);
  /// Makes this word the suggestion, if it is near enough to what was typed, and nearer than any so far.
  void consider(std::string_view known);
  /// "; did you mean …?", or nothing.
  std::string text() const { return best_.empty() ? "" : "; did you mean " + best_ + "?"; }

 private:
  std::string typed_;
  std::string best_;
  std::size_t distance_;
};

}  // namespace blasoff
