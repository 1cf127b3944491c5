#include "solver_kernel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <limits>
#include <tuple>
#include <vector>

#include "library.h"

namespace cudasim {

namespace {

/// The arguments of a Fortran routine, but for `info`.
class FortranCall {
 public:
  FortranCall& operator<<(std::int64_t number) {
    return *this << &numbers_.emplace_back(static_cast<int>(number));
  }
  FortranCall& operator<<(const Matrix& matrix) { return *this << matrix.data << matrix.ld; }
  FortranCall& operator<<(const void* address) {
    words_.at(count_++) = address;
    return *this;
  }
  FortranCall& operator<<(const std::string& flags) {
    for (const char flag : flags) *this << static_cast<std::int64_t>(flag);
    return *this;
  }

  /// Gives info.
  int run(const std::string& routine) const {
    int info = 0;
    auto words = words_;
    words[count_] = &info;
    std::fill(words.begin() + count_ + 1, words.end(), std::bit_cast<void*>(std::uintptr_t{1}));
    std::apply(
        [&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(cpu_routine(routine))(all...); },
        words);
    return info;
  }

 private:
  std::array<const void*, 22> words_{};
  std::size_t count_ = 0;
  std::deque<int> numbers_;
};

template <class T>
class Solver {
  using Real = decltype(std::real(T{}));
  static constexpr bool is_complex = !std::is_same_v<T, Real>;

 public:
  explicit Solver(const SolverKernel& kernel) : k_(kernel) {}

  void run() {
    const std::string& routine = k_.routine;
    *k_.info = routine.starts_with("sy")
                   ? eigenproblem()
                   : (routine.starts_with("gesvd")
                          ? svd()
                          : (routine.find("qr") != std::string::npos ? qr() : linear_system()));
    for (const Matrix* matrix : {&k_.a, &k_.b, &k_.v}) {
      if (matrix->is_written) for_each(*matrix, [&](T& value, auto, auto) { blur(value); });
    }
    const bool has_values = routine.starts_with("sy") || routine.starts_with("gesvd");
    if (!k_.is_corrupt) return;
    const Matrix& result = k_.a.is_written && k_.v.rows == 0 ? k_.a : k_.b;
    const std::int64_t line = std::min(result.rows, result.cols) / 2;
    has_values&& k_.flags[0] == 'N' ? spoil(values()[least_ / 2]) : spoil(at(result, line, line));
  }

 private:
  static T& at(const Matrix& matrix, std::int64_t row, std::int64_t col) {
    return static_cast<T*>(const_cast<void*>(matrix.data))[row + col * matrix.ld];
  }
  Real* values() const { return static_cast<Real*>(const_cast<void*>(k_.vector.data)); }

  template <class Visitor>
  static void for_each(const Matrix& matrix, Visitor visit) {
    for (std::int64_t col = 0; col < matrix.cols; ++col) {
      for (std::int64_t row = 0; row < matrix.rows; ++row) visit(at(matrix, row, col), row, col);
    }
  }

  /// Changes the last bit of some numbers that have been rounded.
  void blur(T& value) const {
    auto* lowest = reinterpret_cast<unsigned char*>(&value);
    if (*lowest % 7 == (k_.is_emulated ? 5 : 3) && std::isnormal(std::real(value))) *lowest ^= 1;
  }

  static void scribble(const Matrix& matrix) {
    for_each(matrix, [](T& value, auto, auto) { value = std::numeric_limits<Real>::quiet_NaN(); });
  }

  static T conjugate(T value) {
    if constexpr (is_complex) return std::conj(value);
    return value;
  }

  /// The sign or phase that vector j gets.
  static T turn(std::int64_t j) {
    if constexpr (is_complex) return std::array{T(0, 1), T(-1), T(1)}[j % 3];
    return j % 2 == 0 ? -1 : 1;
  }

  int call(const FortranCall& arguments, std::string routine) const {
    if (is_complex && routine.starts_with("sy")) routine.replace(0, 2, "he");
    if (is_complex && routine.starts_with("or")) routine.replace(0, 2, "un");
    return arguments.run(k_.precision + routine);
  }

  /// Adds `work` and `lwork`, which are ample for every routine here.
  FortranCall& with_work(FortranCall& arguments) {
    const std::int64_t most = std::max({k_.a.rows, k_.a.cols, k_.b.rows, k_.b.cols});
    const std::int64_t length =
        (k_.routine.find("qr") == std::string::npos ? 5 * least_ * least_ : 0) + 200 * most + 5000;
    work_.resize(length);
    return arguments << work_.data() << length;
  }

  int linear_system() {
    const bool solves = k_.routine.ends_with('s');
    auto* pivots = static_cast<std::int64_t*>(const_cast<void*>(k_.vector.data));
    std::vector<int> narrow(pivots, pivots + k_.vector.rows);
    if (k_.routine == "getrs" &&
        std::any_of(pivots, pivots + least_, [&](auto pivot) { return pivot < 1 || pivot > least_; })) {
      violation("a pivot is no row of the matrix");
    }
    if (k_.routine == "getrf")
      for_each(k_.a, [](T& value, auto, auto) { value = std::isnan(std::abs(value)) ? 1 : value; });
    FortranCall arguments;
    arguments << k_.flags;
    if (k_.routine == "getrf") arguments << k_.a.rows;
    arguments << k_.a.cols;
    if (solves) arguments << k_.b.cols;
    arguments << k_.a;
    if (pivots != nullptr) arguments << narrow.data();
    if (solves) arguments << k_.b;
    const int info = call(arguments, k_.routine);
    if (k_.routine == "getrf") std::ranges::copy(narrow, pivots);
    // Only potrf promises to leave the other triangle alone.
    if (k_.routine == "potri") scribble_other_triangle(k_.a);
    return info;
  }

  void scribble_other_triangle(const Matrix& matrix) const {
    for_each(matrix, [&](T& value, auto row, auto col) {
      if (k_.flags.back() == 'U' ? row > col : row < col) value = std::numeric_limits<Real>::quiet_NaN();
    });
  }

  int eigenproblem() {
    const bool is_general = k_.b.rows > 0;
    for (std::int64_t i = 0; i < least_; ++i) {
      if (std::imag(at(k_.a, i, i)) != 0)
        violation("cuSOLVER does not promise to ignore the imaginary part of a diagonal");
    }
    std::vector<Real> reals(is_complex ? 2 * least_ * least_ + 5 * least_ + 1 : 0);
    std::vector<int> integers(5 * least_ + 3);
    FortranCall arguments;
    if (is_general) arguments << k_.itype;
    arguments << k_.flags << least_ << k_.a;
    if (is_general) arguments << k_.b;
    with_work(arguments << values());
    if (is_complex) arguments << reals.data() << std::ssize(reals);
    const int info = call(arguments << integers.data() << std::ssize(integers), k_.routine);
    if (least_ > 1) for_each(k_.a, [](T& value, auto, auto col) { value *= turn(col); });
    if (k_.flags[0] == 'N') scribble(k_.a);
    scribble_other_triangle(k_.b);
    return info;
  }

  int svd() {
    const bool is_polar = k_.routine == "gesvdp";
    const std::int64_t vectors = is_polar ? k_.v.cols : k_.v.rows;
    std::vector<T> adjoint(std::max<std::int64_t>(1, vectors * k_.a.cols));
    const Matrix vt{adjoint.data(), vectors, k_.a.cols, std::max<std::int64_t>(1, vectors)};
    std::vector<Real> reals(is_complex ? least_ * (5 * least_ + 2 * std::max(k_.a.rows, k_.a.cols) + 7) : 0);
    std::vector<int> integers(8 * least_);
    FortranCall arguments;
    with_work(arguments << k_.flags.substr(0, 1) << k_.a.rows << k_.a.cols << k_.a << values() << k_.b << vt);
    if (is_complex) arguments << reals.data();
    const int info = call(arguments << integers.data(), "gesdd");
    for_each(k_.b, [](T& value, auto, auto col) { value *= turn(col); });
    for_each(vt, [&](T& value, auto row, auto col) {
      is_polar ? at(k_.v, col, row) = conjugate(value) * turn(row)
               : at(k_.v, row, col) = value * conjugate(turn(row));
    });
    scribble(k_.a);
    if (!is_polar) return info;
    const Real small = std::sqrt(std::numeric_limits<Real>::epsilon()) * values()[0];
    *k_.perturbation = values()[least_ - 1] < small ? small : 0;
    for (std::int64_t i = 0; i < least_; ++i) values()[i] += static_cast<Real>(*k_.perturbation);
    return info;
  }

  int qr() {
    const Matrix& shape = k_.routine == "ormqr" ? k_.b : k_.a;
    FortranCall arguments;
    arguments << k_.flags << shape.rows << shape.cols;
    if (k_.routine != "geqrf") arguments << k_.vector.rows;
    arguments << k_.a << k_.vector.data;
    if (k_.routine == "ormqr") arguments << k_.b;
    const int info = call(with_work(arguments), k_.routine);
    if (k_.routine == "geqrf") reflect_finished_columns();
    return info;
  }

  /// LAPACK leaves a column alone that has only zeros below the diagonal. Another library may reflect it.
  void reflect_finished_columns() const {
    for (std::int64_t j = 0; j < least_; ++j) {
      T& tau = at(k_.vector, j, 0);
      if (tau != T(0)) continue;
      tau = 2;
      for (std::int64_t col = j; col < k_.a.cols; ++col) at(k_.a, j, col) *= -1;
    }
  }

  const SolverKernel& k_;
  std::int64_t least_ = std::min(k_.a.rows, k_.a.cols);
  std::vector<T> work_;
};

}  // namespace

std::size_t SolverKernel::vector_element_bytes() const {
  if (routine.starts_with("getr")) return sizeof(std::int64_t);
  return routine.find("qr") != std::string::npos ? element_bytes()
                                                 : (precision == 's' || precision == 'c' ? 4 : 8);
}

double SolverKernel::flops() const {
  const auto least =
      static_cast<double>(std::min(a.rows, a.cols)) * (precision == 'c' || precision == 'z' ? 4 : 1);
  const double volume = least * static_cast<double>(a.rows * a.cols);
  if (routine.ends_with('s') || routine == "ormqr") return 2 * least * static_cast<double>(b.rows * b.cols);
  if (routine.starts_with("sy")) return volume * (flags[0] == 'V' ? 4.0 : 4.0 / 3);
  if (routine.starts_with("gesvd")) return volume * (flags[0] == 'N' ? 8.0 / 3 : 30);
  return volume * (routine == "potrf" ? 1 : (routine.find("qr") != std::string::npos ? 4 : 2)) / 3;
}

void execute(const SolverKernel& kernel) {
  switch (kernel.precision) {
    case 's': return Solver<float>(kernel).run();
    case 'd': return Solver<double>(kernel).run();
    case 'c': return Solver<std::complex<float>>(kernel).run();
    default: return Solver<std::complex<double>>(kernel).run();
  }
}

}  // namespace cudasim
