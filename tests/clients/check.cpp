// The reference: every routine as alpha·L·R + beta·C over dense matrices built from the definitions.
#include <cstring>
#include <functional>
#include <limits>
#include <sstream>

#include "problem.h"

namespace client {
namespace {

using Entries = std::function<Number(std::int64_t, std::int64_t)>;
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Entries transposed(const Entries& x, char trans, bool conjugate = false) {
  return [=](std::int64_t i, std::int64_t j) {
    const Number value = trans == 'N' ? x(i, j) : x(j, i);
    return (trans == 'C') != conjugate ? std::conj(value) : value;
  };
}

Entries entries_of(const Matrix& x) {
  return [&x](std::int64_t i, std::int64_t j) { return x.get(i, j); };
}

/// The whole matrix that one stored triangle stands for.
Entries completed(const Problem& p, const Matrix& a) {
  return [&](std::int64_t i, std::int64_t j) -> Number {
    if (i == j && p.is_triangular() && p.diag == 'U') return 1;
    if (i == j && p.is_hermitian()) return a.get(i, i).real();
    if (p.in_triangle(i, j)) return a.get(i, j);
    if (p.is_triangular()) return 0;
    return p.is_hermitian() ? std::conj(a.get(j, i)) : a.get(j, i);
  };
}

struct Term {
  Number factor;
  Entries left;
  Entries right;
};

/// For trsm `dense` is the solution, and the terms give the right-hand side back.
std::vector<Term> terms_of(const Problem& p, const Matrix& a, const Matrix& b, const Entries& dense) {
  if (p.is_symm() || p.is_triangular()) {
    const Entries square = transposed(completed(p, a), p.is_symm() ? 'N' : p.trans_a);
    const Number factor = p.is("trsm") ? 1 : p.alpha;
    return {p.side == 'L' ? Term{factor, square, dense} : Term{factor, dense, square}};
  }
  const Entries x = transposed(entries_of(a), p.trans_a);
  if (p.is_gemm() || p.is_gemmt()) return {{p.alpha, x, transposed(entries_of(b), p.trans_b)}};
  const char mirror = p.is_hermitian() ? 'C' : 'T';
  if (p.is_rank_k()) return {{p.alpha, x, transposed(x, mirror)}};
  const Entries y = transposed(entries_of(b), p.trans_a);
  return {{p.alpha, x, transposed(y, mirror)},
          {p.is_hermitian() ? std::conj(p.alpha) : p.alpha, y, transposed(x, mirror)}};
}

class Trial {
 public:
  Trial(const Problem& problem, std::mt19937_64& random)
      : p_(problem),
        random_(random),
        a_(has_square() ? operand(p_.k, p_.k, 'N') : operand(p_.m, p_.k, p_.trans_a)),
        own_b_(second_operand()),
        b_(p_.b_is_a ? a_ : own_b_),
        c_(operand(p_.m, p_.n, 'N')),
        old_(p_.precision(), p_.row_major, p_.m, p_.n,
             c_.ld - std::max<std::int64_t>(1, p_.row_major ? p_.n : p_.m)) {
    if (p_.alpha != 0.0) fill_inputs();
    if (p_.is_triangular() ? p_.alpha != 0.0 : p_.beta != 0.0) {
      fill(c_, [&](auto i, auto j, Number x) {
        return real_diagonal(i, j) && p_.beta != 1.0 ? Number(x.real(), nan) : x;
      });
    }
    std::memcpy(old_.data, c_.data, c_.size);
    a_.make_read_only();
    b_.make_read_only();
  }

  std::optional<std::string> run(std::size_t& digest) {
    with_operands({a_.operand(), b_.operand(), c_.operand()},
                  [&](const Operands& placed) { call_blas(p_, placed); });
    digest = 31 * digest + std::hash<std::string_view>{}({reinterpret_cast<const char*>(c_.data), c_.size});
    const Matrix& in_place = p_.is("trsm") ? c_ : old_;
    const auto terms = terms_of(p_, a_, b_, entries_of(p_.is_symm() ? b_ : in_place));
    // Large results are sampled, and the rest only searched for NaN.
    const auto stride = static_cast<std::uint64_t>(1 + p_.m * p_.n * p_.k / (1 << 20));
    for (std::int64_t j = 0; j < p_.n; ++j) {
      for (std::int64_t i = 0; i < p_.m; ++i) {
        if (!is_result(i, j)) continue;
        const bool sampled = stride == 1 || random_() % stride == 0 || (i == p_.m - 1 && j == p_.n - 1);
        if (!sampled && std::isfinite(std::norm(c_.get(i, j)))) continue;
        if (auto fault = check_entry(terms, i, j)) return fault;
      }
    }
    return check_surroundings();
  }

 private:
  bool has_square() const { return p_.is_symm() || p_.is_triangular(); }
  bool is_result(std::int64_t i, std::int64_t j) const {
    return !p_.writes_triangle() || p_.in_triangle(i, j);
  }
  bool real_diagonal(std::int64_t i, std::int64_t j) const {
    return i == j && p_.is_hermitian() && p_.writes_triangle();
  }

  Matrix operand(std::int64_t down, std::int64_t across, char trans) {
    return {p_.precision(), p_.row_major, trans == 'N' ? down : across, trans == 'N' ? across : down,
            static_cast<std::int64_t>(random_() % (p_.most_padding + 1))};
  }
  Matrix second_operand() {
    if (p_.is_symm()) return operand(p_.m, p_.n, 'N');
    if (p_.is_rank_2k()) return operand(p_.m, p_.k, p_.trans_a);
    return operand(p_.k, p_.n, p_.trans_b);
  }

  template <class Adjust>
  void fill(Matrix& x, Adjust adjust) {
    for (std::int64_t j = 0; j < x.cols; ++j) {
      for (std::int64_t i = 0; i < x.rows; ++i) {
        if (&x == &c_ && !is_result(i, j)) continue;
        const std::uint64_t bits = random_();
        const auto part = [](std::uint64_t word) { return static_cast<std::int32_t>(word) / 2147483647.0; };
        x.set(i, j, adjust(i, j, Number(part(bits), part(bits >> 32))));
      }
    }
  }

  void fill_inputs() {
    fill(own_b_, [](auto, auto, Number x) { return x; });
    fill(a_, [&](std::int64_t i, std::int64_t j, Number x) -> Number {
      if (!has_square()) return x;
      if (!p_.in_triangle(i, j) || (i == j && p_.is_triangular() && p_.diag == 'U')) return {nan, nan};
      if (p_.is_symm()) return i == j && p_.is_hermitian() ? Number(x.real(), nan) : x;
      return i == j ? x + 2.0 : x / static_cast<double>(p_.k);  // Well conditioned.
    });
  }

  std::optional<std::string> check_entry(const std::vector<Term>& terms, std::int64_t i,
                                         std::int64_t j) const {
    const bool scales_only = p_.alpha == 0.0 || p_.k == 0;
    const bool solved = p_.is("trsm") && !scales_only;
    Number expected = 0;
    if (!p_.is_triangular() && p_.beta != 0.0)
      expected = p_.beta * (real_diagonal(i, j) ? old_.get(i, j).real() : old_.get(i, j));
    double scale = std::abs(expected);
    for (const Term& term : terms) {
      for (std::int64_t l = 0; l < p_.k && !scales_only; ++l) {
        const Number product = term.factor * term.left(i, l) * term.right(l, j);
        expected += product;
        scale += std::abs(product.real()) + std::abs(product.imag());
      }
    }
    Number actual = solved ? p_.alpha * old_.get(i, j) : c_.get(i, j);
    if (real_diagonal(i, j) && scales_only && p_.beta == 1.0) actual = actual.real();
    const double epsilon = p_.precision() == 's' || p_.precision() == 'c' ? 0x1p-23 : 0x1p-52;
    const double bound = epsilon * (8 + 2 * std::sqrt(p_.k)) * scale;
    if (std::abs(actual - expected) <= bound && (!real_diagonal(i, j) || actual.imag() == 0))
      return std::nullopt;
    std::ostringstream text;
    text << "element (" << i << ", " << j << ") is " << actual << ", not " << expected << ": off by "
         << std::abs(actual - expected);
    return text.str();
  }

  std::optional<std::string> check_surroundings() {
    for (std::int64_t j = 0; j < p_.n; ++j) {
      for (std::int64_t i = 0; i < p_.m; ++i) {
        const std::size_t offset = c_.offset(i, j);
        if (is_result(i, j)) std::memcpy(old_.data + offset, c_.data + offset, element_bytes(p_.precision()));
      }
    }
    if (std::memcmp(old_.data, c_.data, c_.size) != 0) return "bytes outside the result changed";
    return std::nullopt;
  }

  const Problem& p_;
  std::mt19937_64& random_;
  Matrix a_;
  Matrix own_b_;
  Matrix& b_;
  Matrix c_;
  Matrix old_;
};

}  // namespace

std::optional<std::string> check(const Problem& problem, std::mt19937_64& random, std::size_t& digest) {
  return Trial(problem, random).run(digest);
}

}  // namespace client
