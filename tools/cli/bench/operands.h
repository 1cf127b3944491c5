// Random matrices in plain malloc memory for a case, and a check of its result.
#pragma once

#include <memory>

#include "case.h"
#include "hardware/arithmetic.h"

namespace blasoff::tools {

class Operands {
 public:
  explicit Operands(const Case& description);

  const Call& call() const { return call_; }

  /// To be called, untimed, before each run. It notes what `result_is_right` will need of the old result.
  void prepare();
  /// Recomputes a few elements from the definition.
  bool result_is_right(Math math = Math::native) const;
  /// The largest error among those elements, relative to |A|·|B|, in units of rounding. Only for a real gemm
  /// with beta = 0.
  std::optional<double> error_in_roundings() const;

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  struct Sample {
    std::int64_t row;
    std::int64_t col;
    std::vector<std::byte> old_line;  ///< Its column, or its row if A is on the right.
  };

  void allocate(std::size_t index, View& view);
  View line_of(const Sample& sample) const;

  bool fresh_;
  Call call_;
  std::array<std::unique_ptr<std::byte, Free>, 3> memory_;
  std::vector<Sample> samples_;
};

}  // namespace blasoff::tools
