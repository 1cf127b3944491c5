// All that a program asks for in one BLAS call: a single `Call`, or a `Call` for each group of a grouped
// batch.
#pragma once

#include "blas/codec.h"

namespace blasoff {

/// It decodes each group as it is visited, and so allocates nothing.
class Request {
 public:
  Request(const Interface& interface, BatchForm form, const BlasArguments& arguments);

  /// The only call of most requests. For a batch with no groups, a call with no matrices.
  const Call& first() const { return first_.call; }
  bool row_major() const { return first_.row_major; }
  bool is_one_call() const { return groups_ <= 1; }

  template <class Visitor>
  void for_each_call(Visitor visit) const {
    visit(first());
    for_each_later_call(visit);
  }

  template <class Visitor>
  void for_each_later_call(Visitor visit) const {
    std::int64_t skipped = first().batch();
    for (std::int64_t group = 1; group < groups_ && skipped >= 0; ++group) {
      const Call call = decode_group(group, skipped).call;
      visit(call);
      skipped = call.batch() < 0 ? -1 : skipped + call.batch();
    }
  }

 private:
  Decoded decode_strided() const;
  Decoded decode_group(std::int64_t group, std::int64_t skipped_matrices) const;

  Interface interface_;
  const BlasArguments& arguments_;
  std::int64_t groups_ = 1;
  Decoded first_;
};

/// The sum of |m·n·k| over a batch's matrices, read from those arguments alone.
double batch_volume(const Interface& interface, BatchForm form, const BlasArguments& arguments);

}  // namespace blasoff
