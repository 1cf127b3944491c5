#include "operands.h"

#include <random>
#include <thread>

#include "blas/elementwise.h"
#include "system/processors.h"

namespace blasoff::tools {
namespace {

/// In [-1, 1]. Zeros would let a GPU run faster than it does on real data.
double noise(std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<double>(static_cast<std::int64_t>(state)) * 0x1p-63;
}

/// A triangular matrix is made close to the identity, so that repeated calls in place stay finite.
void fill(Precision precision, const View& view, bool near_identity) {
  const int threads = host_model().processors;
  const double scale = near_identity ? 1 / static_cast<double>(view.rows) : 1;
  const auto fill_columns = [&](int thread) {
    with_real_type(precision, [&]<class Real>(Real) {
      std::uint64_t state = reinterpret_cast<std::uintptr_t>(view.data) + thread;
      for (std::int64_t col = view.cols * thread / threads; col < view.cols * (thread + 1) / threads; ++col) {
        std::generate(reinterpret_cast<Real*>(view.at(0, col)),
                      reinterpret_cast<Real*>(view.at(view.rows, col)),
                      [&] { return static_cast<Real>(scale * noise(state)); });
        if (near_identity) store(precision, view.at(col, col), 1 + scale * noise(state));
      }
    });
  };
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(fill_columns, thread);
}

}  // namespace

Operands::Operands(const Case& description) : fresh_(description.fresh), call_(description.call) {
  std::size_t index = 0;
  for (View* view : {&call_.a, &call_.b, &call_.c}) {
    allocate(index, *view);
    ++index;
    fill(call_.routine.precision, *view, view == &call_.a && is_sweep(call_.routine.family));
  }
}

void Operands::allocate(std::size_t index, View& view) {
  if (view.empty()) return;
  memory_[index].reset();
  memory_[index].reset(static_cast<std::byte*>(std::malloc(view.pitch_bytes() * view.cols)));
  view.data = memory_[index].get();
  if (view.data == nullptr) throw std::runtime_error("the matrices do not fit in memory");
}

View Operands::line_of(const Sample& sample) const {
  return call_.side == Side::left ? call_.c.block({0, call_.m}, {sample.col, 1})
                                  : call_.c.block({sample.row, 1}, {0, call_.n});
}

void Operands::prepare() {
  constexpr int sample_count = 24;
  if (fresh_) allocate(2, call_.c);
  std::minstd_rand random(samples_.empty() ? 1 : samples_.back().row + 2);
  samples_.clear();
  while (samples_.size() < sample_count) {
    Sample sample{
        static_cast<std::int64_t>(random() % call_.m), static_cast<std::int64_t>(random() % call_.n), {}};
    if (!call_.c.refers_to(sample.row, sample.col)) continue;
    const View line = line_of(sample);
    if (call_.beta != 0.0 || is_sweep(call_.routine.family)) {
      for (std::int64_t col = 0; col < line.cols; ++col) {
        sample.old_line.insert(sample.old_line.end(), line.at(0, col), line.at(line.rows, col));
      }
    } else if (!fresh_) {
      // Otherwise the last run's result would pass the check.
      store(call_.routine.precision, call_.c.at(sample.row, sample.col), 1e30);
    }
    samples_.push_back(std::move(sample));
  }
}

std::optional<double> Operands::error_in_roundings() const {
  const Precision precision = call_.routine.precision;
  if (call_.routine.family != Family::gemm || is_complex(precision) || call_.beta != 0.0) return std::nullopt;
  const auto element = [&](const View& matrix, std::int64_t row, std::int64_t col) -> long double {
    return load(precision, matrix.at(row, col)).real();
  };
  long double worst = 0;
  for (const Sample& sample : samples_) {
    long double sum = 0;
    long double size = 0;
    for (std::int64_t l = 0; l < call_.k; ++l) {
      const long double term = element(call_.a, sample.row, l) * element(call_.b, l, sample.col);
      sum += term;
      size += std::abs(term);
    }
    worst = std::max(worst, std::abs(element(call_.c, sample.row, sample.col) - sum) / size);
  }
  return static_cast<double>(worst) / (is_double(precision) ? 0x1p-53 : 0x1p-24);
}

bool Operands::result_is_right(Math math) const {
  const auto [precision, family] = call_.routine;
  const double epsilon = math == Math::tf32 && !is_double(precision) ? 0x1p-14 : epsilon_of(precision);
  return std::ranges::all_of(samples_, [&, precision = precision, family = family](const Sample& sample) {
    const auto [i, j] = std::pair(sample.row, sample.col);
    // The call as it was, in which the sample's line stands for all of the old result.
    Call before = call_;
    const bool left = call_.side == Side::left;
    before.c.data = const_cast<std::byte*>(sample.old_line.data());
    before.c.ld = left ? 0 : 1;
    const Scalar old = sample.old_line.empty() ? 0 : load(precision, before.c.at(left ? i : 0, j));
    Scalar actual = load(precision, call_.c.at(i, j));
    Scalar expected = old;
    if (family == Family::trsm) {
      actual = product_entry(call_, i, j);
    } else if (family == Family::trmm) {
      expected = product_entry(before, left ? i : 0, j);
    } else {
      expected = product_entry(call_, i, j) +
                 (i == j && is_hermitian(family) && writes_triangle(family) ? old.real() : old);
    }
    const auto k = static_cast<double>(call_.k);
    const double size = is_sweep(family) ? std::sqrt(k) : k + std::abs(old);
    return std::abs(actual - expected) <= 16 * epsilon * size;
  });
}

}  // namespace blasoff::tools
