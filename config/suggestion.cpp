#include "config/suggestion.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "config/values.h"

namespace blasoff {

Suggestion::Suggestion(std::string_view typed)
    : typed_(lower_case(excerpt(typed))), distance_(std::clamp<std::size_t>(typed.size() / 2 + 1, 2, 4)) {}

void Suggestion::consider(std::string_view known) {
  const std::string lower = lower_case(known);
  // Levenshtein's distance, a row at a time.
  std::vector<std::size_t> row(lower.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed_) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t above = row[j];
      const std::size_t by_replacing = diagonal + (letter == lower[j - 1] ? 0 : 1);
      row[j] = std::min({above + 1, row[j - 1] + 1, by_replacing});
      diagonal = above;
    }
  }
  // A missing prefix, such as NVBLAS_, counts as one mistake.
  const std::size_t distance = lower.ends_with("_" + typed_) ? 1 : row.back();
  if (distance >= distance_) return;
  distance_ = distance;
  best_ = known;
}

}  // namespace blasoff
