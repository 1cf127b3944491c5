#include "blas/request.h"

#include <cmath>

namespace blasoff {
namespace {

/// A batch's arguments by role.
class BatchArguments {
 public:
  BatchArguments(const Interface& interface, BatchForm form, const BlasArguments& arguments)
      : interface_(interface), signature_(interface.convention, Family::gemm, form), arguments_(arguments) {}

  Argument operator[](Role role) const { return arguments_[signature_.position_of(role)]; }

  std::int64_t integer(Role role) const {
    return interface_.convention == Convention::fortran
               ? decode_integer<Convention::fortran>((*this)[role], interface_.width)
               : decode_integer<Convention::cblas>((*this)[role], interface_.width);
  }

  /// The grouped form passes an array of each integer.
  std::int64_t integer(Argument array, std::int64_t group) const {
    return interface_.width == Width::ilp64 ? array.as<const std::int64_t*>()[group]
                                            : array.as<const std::int32_t*>()[group];
  }

  /// One group's flag, integer or scalar, as a plain gemm would take it.
  Argument of_group(Role role, std::int64_t group) const {
    const Argument array = (*this)[role];
    const bool is_flag = role == Role::op_a || role == Role::op_b;
    const std::int64_t integer_bytes = interface_.width == Width::ilp64 ? 8 : 4;
    const std::int64_t other_bytes = is_flag ? 1 : integer_bytes;
    switch (passing_of(interface_.convention, interface_.routine, role)) {
      case Passing::real32: return Argument(array.as<const float*>()[group]);
      case Passing::real64: return Argument(array.as<const double*>()[group]);
      case Passing::integer:
        return is_flag ? Argument(array.as<const std::int32_t*>()[group]) : Argument(integer(array, group));
      case Passing::address: break;
    }
    const bool is_scalar = role == Role::alpha || role == Role::beta;
    return Argument(array.as<const std::byte*>() +
                    group * (is_scalar ? element_bytes(interface_.routine.precision) : other_bytes));
  }

 private:
  const Interface& interface_;
  BlasSignature signature_;
  const BlasArguments& arguments_;
};

bool is_matrix(Role role) { return role == Role::a || role == Role::b || role == Role::c; }

/// The plain gemm whose arguments `argument_for` gives. `layer` then makes a batch of each operand.
template <class ArgumentFor, class Layer>
Decoded decode_layers(const Interface& interface, ArgumentFor argument_for, Layer layer) {
  const BlasSignature plain(interface.convention, Family::gemm);
  BlasArguments arguments{};
  for (std::size_t i = 0; i < plain.size(); ++i) arguments[i] = argument_for(plain[i]);
  Decoded decoded = decode(interface, arguments);
  Call& call = decoded.call;
  layer(decoded.row_major ? call.b : call.a, Role::a, Role::stride_a);
  layer(decoded.row_major ? call.a : call.b, Role::b, Role::stride_b);
  layer(call.c, Role::c, Role::stride_c);
  return decoded;
}

}  // namespace

Request::Request(const Interface& interface, BatchForm form, const BlasArguments& arguments)
    : interface_(interface), arguments_(arguments) {
  if (form != BatchForm::grouped) {
    first_ = form == BatchForm::single ? decode(interface, arguments) : decode_strided();
    return;
  }
  groups_ = BatchArguments(interface, form, arguments).integer(Role::count);
  if (groups_ > 0) {
    first_ = decode_group(0, 0);
  } else {
    first_.call = call_of_shape(interface.routine, 0, 0, 0);
    first_.call.c.layers = groups_;
  }
}

Decoded Request::decode_strided() const {
  const BatchArguments batch(interface_, BatchForm::strided, arguments_);
  return decode_layers(
      interface_, [&](Role role) { return batch[role]; },
      [&](View& view, Role, Role stride) {
        view.layers = batch.integer(Role::count);
        view.layer_stride = batch.integer(stride);
      });
}

Decoded Request::decode_group(std::int64_t group, std::int64_t skipped_matrices) const {
  const BatchArguments batch(interface_, BatchForm::grouped, arguments_);
  const std::int64_t size = batch.integer(batch[Role::group_sizes], group);
  return decode_layers(
      interface_,
      [&](Role role) {
        return role == Role::layout || is_matrix(role) ? batch[role] : batch.of_group(role, group);
      },
      [&](View& view, Role matrix, Role) {
        const auto* table = batch[matrix].as<std::byte* const*>();
        view.layers = size;
        view.layer_table = size > 0 && table != nullptr ? table + skipped_matrices : nullptr;
        view.data = view.layer_table != nullptr ? *view.layer_table : nullptr;
      });
}

double batch_volume(const Interface& interface, BatchForm form, const BlasArguments& arguments) {
  const BatchArguments batch(interface, form, arguments);
  const std::int64_t count = batch.integer(Role::count);
  if (form == BatchForm::strided) {
    auto volume = static_cast<double>(count);
    for (const Role role : {Role::m, Role::n, Role::k}) volume *= static_cast<double>(batch.integer(role));
    return std::fabs(volume);
  }
  const std::array factors{batch[Role::m], batch[Role::n], batch[Role::k], batch[Role::group_sizes]};
  double sum = 0;
  for (std::int64_t group = 0; group < count; ++group) {
    double volume = 1;
    for (const Argument array : factors) volume *= static_cast<double>(batch.integer(array, group));
    sum += std::fabs(volume);
  }
  return sum;
}

}  // namespace blasoff
