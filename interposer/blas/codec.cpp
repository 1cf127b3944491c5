#include "blas/codec.h"

#include <limits>

namespace blasoff {
namespace {

constexpr std::int32_t cblas_row_major = 101;
constexpr std::int32_t cblas_column_major = 102;
constexpr char illegal_flag = '?';

/// CBLAS numbers the letters of a flag consecutively.
struct FlagCodes {
  std::int64_t first;
  std::string_view letters;
};

FlagCodes codes_of(Role role) {
  switch (role) {
    case Role::uplo: return {121, "UL"};
    case Role::diag: return {131, "NU"};
    case Role::side: return {141, "LR"};
    default: return {111, "NTC"};
  }
}

/// Hands `visit` the member of `call` that a role stands for.
template <class AnyCall, class Visitor>
void visit_member(AnyCall& call, Role role, Visitor visit) {
  switch (role) {
    case Role::op_a: return visit(call.op_a);
    case Role::op_b: return visit(call.op_b);
    case Role::side: return visit(call.side);
    case Role::uplo: return visit(call.uplo);
    case Role::diag: return visit(call.diag);
    case Role::m: return visit(call.m);
    case Role::n: return visit(call.n);
    case Role::k: return visit(call.k);
    case Role::alpha: return visit(call.alpha);
    case Role::beta: return visit(call.beta);
    case Role::a: return visit(call.a.data);
    case Role::lda: return visit(call.a.ld);
    case Role::b: return visit(call.b.data);
    case Role::ldb: return visit(call.b.ld);
    case Role::c: return visit(call.c.data);
    case Role::ldc: return visit(call.c.ld);
    default: return;
  }
}

struct Position {
  const Interface& interface;
  Role role;

  bool by_address() const {
    return passing_of(interface.convention, interface.routine, role) == Passing::address;
  }
  Precision scalar_precision() const {
    return role == Role::alpha ? interface.routine.alpha_precision() : interface.routine.beta_precision();
  }
};

struct Reader : Position {
  Argument argument;

  void operator()(std::byte*& data) const { data = argument.as<std::byte*>(); }
  void operator()(std::int64_t& integer) const {
    integer = by_address() ? decode_integer<Convention::fortran>(argument, interface.width)
                           : decode_integer<Convention::cblas>(argument, interface.width);
  }
  void operator()(Scalar& scalar) const {
    if (by_address()) {
      // A BLAS need not read the scalars of an empty call, so they may be null.
      if (const auto* address = argument.as<const void*>()) scalar = load(scalar_precision(), address);
    } else {
      scalar = is_double(scalar_precision()) ? argument.as<double>() : argument.as<float>();
    }
  }
  template <class Flag>
  void operator()(Flag& flag) const {
    if (by_address()) {
      flag = static_cast<Flag>(*argument.as<const char*>() & ~('a' - 'A'));
    } else {
      const auto [first, letters] = codes_of(role);
      const auto code = static_cast<std::size_t>(argument.as<std::int32_t>() - first);
      flag = static_cast<Flag>(code < letters.size() ? letters[code] : illegal_flag);
    }
  }
};

struct Writer : Position {
  Argument& argument;
  void* storage;  ///< Where a value passed by address lives.

  template <class T>
  void pass_address_of(T value) const {
    std::memcpy(storage, &value, sizeof value);
    argument = Argument(storage);
  }

  void operator()(std::byte* data) const { argument = Argument(data); }
  void operator()(std::int64_t integer) const {
    if (!by_address()) {
      argument = Argument(integer);
    } else if (interface.width == Width::ilp64) {
      pass_address_of(integer);
    } else {
      pass_address_of(static_cast<std::int32_t>(integer));
    }
  }
  void operator()(Scalar scalar) const {
    if (by_address()) return pass_address_of(StoredScalar(scalar_precision(), scalar));
    argument =
        is_double(scalar_precision()) ? Argument(scalar.real()) : Argument(static_cast<float>(scalar.real()));
  }
  template <class Flag>
  void operator()(Flag flag) const {
    if (by_address()) return pass_address_of(flag);
    const auto [first, letters] = codes_of(role);
    const std::size_t code = letters.find(static_cast<char>(flag));
    argument = Argument(code < letters.size() ? first + static_cast<std::int64_t>(code) : 0);
  }
};

/// Swaps two legal values of a flag, and leaves an illegal one illegal.
template <class Flag>
void exchange(Flag& flag, Flag x, Flag y) {
  if (flag == x) {
    flag = y;
  } else if (flag == y) {
    flag = x;
  }
}

void transpose_problem(Call& call) {
  const Family family = call.routine.family;
  exchange(call.uplo, Uplo::upper, Uplo::lower);
  if (!writes_triangle(family)) std::swap(call.m, call.n);
  if (has_side(family)) {
    exchange(call.side, Side::left, Side::right);
  } else if (is_rank_update(family)) {
    exchange(call.op_a, Op::none, mirror_op(family));
    if (family == Family::her2k) call.alpha = std::conj(call.alpha);
  } else {
    std::swap(call.a, call.b);
    std::swap(call.op_a, call.op_b);
  }
}

}  // namespace

Decoded decode(const Interface& interface, const BlasArguments& arguments) {
  const BlasSignature signature(interface.convention, interface.routine.family);
  Decoded decoded{.call = {.routine = interface.routine}};
  Call& call = decoded.call;
  for (std::size_t i = 0; i < signature.size(); ++i) {
    visit_member(call, signature[i], Reader{{interface, signature[i]}, arguments[i]});
  }
  if (!is_complex(call.routine.precision)) {
    for (Op* op : {&call.op_a, &call.op_b}) {
      if (*op == Op::adjoint) *op = Op::transpose;
    }
  }
  if (signature.has(Role::layout)) {
    const auto layout = arguments[0].as<std::int32_t>();
    decoded.row_major = layout == cblas_row_major;
    if (decoded.row_major) transpose_problem(call);
    // `Call` has no layout, so an illegal layout is recorded as illegal flags.
    if (!decoded.row_major && layout != cblas_column_major) {
      call.op_a = static_cast<Op>(illegal_flag);
      call.uplo = static_cast<Uplo>(illegal_flag);
    }
  }
  call.derive_shapes();
  return decoded;
}

void invoke(const Interface& interface, void* function, const Call& call) {
  const BlasSignature signature(interface.convention, interface.routine.family);
  alignas(StoredScalar) std::array<std::array<std::byte, sizeof(StoredScalar)>, most_arguments> storage{};
  BlasArguments arguments{Argument(std::int64_t{cblas_column_major})};
  for (std::size_t i = 0; i < signature.size(); ++i) {
    visit_member(call, signature[i], Writer{{interface, signature[i]}, arguments[i], storage[i].data()});
  }
  invoke(interface.convention, interface.routine, BatchForm::single, function, arguments);
}

bool fits_width(const Call& call, Width width) {
  return width == Width::ilp64 || std::max({call.m, call.n, call.k, call.batch(), call.a.ld, call.b.ld,
                                            call.c.ld}) <= std::numeric_limits<std::int32_t>::max();
}

}  // namespace blasoff
