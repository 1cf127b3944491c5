// A program that uses CUDA itself, and also calls BLAS.
#include <dlfcn.h>
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <thread>
#include <utility>

#include "cuda_calls.h"

using client::checked_call;
using client::expect;
using client::Words;

extern "C" void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
                       const double*, const int*, const double*, const int*, const double*, double*,
                       const int*);

namespace {
thread_local std::function<void()> at_next_variable;
}

/// Lets a thread be held up while blasoff reads its settings.
extern "C" char* secure_getenv(const char* name) noexcept {
  if (std::string_view(name) == "BLASOFF_THRESHOLD" && at_next_variable)
    std::exchange(at_next_variable, {})();
  return std::getenv(name);
}

namespace {

/// The real driver has no such function, so it is not linked.
long long cudasim_counter(const char* name) {
  return reinterpret_cast<long long (*)(const char*)>(dlsym(RTLD_DEFAULT, "cudasim_counter"))(name);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  EXPECT_OK(cuCtxGetCurrent(&context));
  return context;
}

void keeps_context(const Words& /*unused*/) {
  checked_call("dgemm", 100);
  expect(current_context() == nullptr, "no current context");
  CUcontext own = client::start_cuda();
  checked_call("dgemm", 100);
  expect(current_context() == own, "the program's context");
}

void keeps_capture(const Words& /*unused*/) {
  client::start_cuda();
  CUstream stream = client::new_stream();
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  checked_call("dgemm", 100);
  std::thread([] { checked_call("ztrsm", 300); }).join();
  CUgraph graph = nullptr;
  EXPECT_OK(cuStreamEndCapture(stream, &graph));
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
  expect(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "the program's capture mode");
}

void resets_device(const Words& /*unused*/) {
  checked_call("dgemm", 300);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  checked_call("dgemm", 300);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  client::start_cuda();
  checked_call("dgemm", 300);
}

/// Takes all of the device's memory but this many bytes.
void hogs_memory(const Words& words) {
  client::start_cuda();
  std::size_t free = 0;
  std::size_t total = 0;
  EXPECT_OK(cuMemGetInfo(&free, &total));
  client::on_device(free - std::stoul(words.at(0)));
  checked_call("dgemm", 300);
}

/// The inputs are blocks of one pinned matrix whose every element is its row number.
void pinned_inputs(const Words& /*unused*/) {
  client::start_cuda();
  constexpr int n = 300;
  constexpr int ld = 2 * n;
  auto* both = client::pinned<double>(std::size_t{ld} * n);
  for (int i = 0; i < ld * n; ++i) both[i] = i % ld;
  std::vector<double> c(std::size_t{n} * n);
  const double one = 1;
  const double zero = 0;
  dgemm_("N", "T", &n, &n, &n, &one, both, &ld, both + n, &ld, &zero, c.data(), &n);
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) expect(c[i + j * n] == 1.0 * n * i * (n + j), "an exact product");
  }
}

/// The result is every other block of a pinned matrix's rows, and is full of NaN.
void pinned_result(const Words& /*unused*/) {
  client::start_cuda();
  constexpr int n = 300;
  constexpr int ld = 2 * n;
  auto* c = client::pinned<double>(std::size_t{ld} * n);
  std::fill_n(c, ld * n, NAN);
  const std::vector<double> ones(std::size_t{n} * n, 1);
  for (const double beta : {0.0, 1.0}) {
    dgemm_("N", "N", &n, &n, &n, ones.data(), ones.data(), &n, ones.data(), &n, &beta, c, &ld);
    for (int i = 0; i < ld * n; ++i)
      expect(i % ld < n ? c[i] == n * (1 + beta) : std::isnan(c[i]), "an exact product, and no other change");
  }
}

/// A and B are overlapping blocks of one matrix, which the program can register itself after the call.
void pins_afterwards(const Words& /*unused*/) {
  client::start_cuda();
  constexpr int n = 100;
  std::vector<double> ones(std::size_t{n} * (n + 1), 1);
  std::vector<double> c(std::size_t{n} * n);
  const double one = 1;
  dgemm_("N", "N", &n, &n, &n, &one, &ones[n], &n, ones.data(), &n, &one, c.data(), &n);
  expect(std::count(c.begin(), c.end(), n) == std::ssize(c), "an exact product");
  EXPECT_OK(cuMemHostRegister(ones.data(), ones.size() * sizeof(double), 0));
  EXPECT_OK(cuMemHostUnregister(ones.data()));
}

/// x becomes 2x, over and over, on each of several threads, without leaving the device.
void iterates_on_device(const Words& /*unused*/) {
  const auto iterate = [] {
    constexpr int n = 40;
    constexpr int rounds = 50;
    constexpr std::size_t count = std::size_t{n} * n;
    constexpr std::size_t bytes = count * sizeof(double);
    client::start_cuda();
    CUstream stream = client::new_stream();
    auto* host = client::pinned<double>(2 * count);
    for (std::size_t i = 0; i < count; ++i)
      host[i] = i % (n + 1) == 0 ? 2 : 0, host[count + i] = static_cast<double>(i);
    auto* twice = std::bit_cast<double*>(client::on_device(3 * bytes));
    std::array x{twice + count, twice + 2 * count};
    EXPECT_OK(cuMemcpyHtoDAsync(std::bit_cast<CUdeviceptr>(twice), host, 2 * bytes, stream));
    EXPECT_OK(cuStreamSynchronize(stream));
    const double one = 1;
    const double zero = 0;
    for (int round = 0; round < rounds; ++round, std::swap(x[0], x[1])) {
      dgemm_("N", "N", &n, &n, &n, &one, twice, &n, x[0], &n, &zero, x[1], &n);
    }
    EXPECT_OK(cuMemcpyDtoHAsync(host, std::bit_cast<CUdeviceptr>(x[0]), bytes, stream));
    EXPECT_OK(cuStreamSynchronize(stream));
    for (std::size_t i = 0; i < count; ++i)
      expect(host[i] == static_cast<double>(i << rounds), "an exact product");
  };
  const std::array threads{std::jthread(iterate), std::jthread(iterate), std::jthread(iterate),
                           std::jthread(iterate)};
}

/// c = a·a, with both of order n.
void square(int n, const double* a, double* c) {
  const double one = 1;
  const double zero = 0;
  dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n);
}

/// One thread's first call begins before another's, and ends after it.
void races_to_first_call(const Words& /*unused*/) {
  constexpr int n = 4;
  constexpr std::size_t count = std::size_t{n} * n;
  const auto square_on_device = [] {
    client::start_cuda();
    auto* matrices = std::bit_cast<double*>(client::on_device(2 * count * sizeof(double)));
    square(n, matrices, matrices + count);
  };
  bool was_held_up = false;
  at_next_variable = [&] {
    std::thread(square_on_device).join();
    was_held_up = true;
  };
  square_on_device();
  expect(was_held_up, "a race");
}

/// The input is still on its way, on a default stream, when the call is made.
void follows_default_stream(const Words& words) {
  constexpr int n = 30;
  constexpr std::size_t count = std::size_t{n} * n;
  client::start_cuda();
  auto* ones = client::pinned<double>(count);
  std::fill_n(ones, count, 1);
  CUdeviceptr input = 0;
  if (words.at(1) == "managed") {
    EXPECT_OK(cuMemAllocManaged(&input, count * sizeof(double), CU_MEM_ATTACH_GLOBAL));
  } else {
    input = client::on_device(count * sizeof(double));
  }
  CUstream stream = words.at(0) == "legacy" ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
  EXPECT_OK(cuMemcpyHtoDAsync(input, ones, count * sizeof(double), stream));
  std::vector<double> product(count);
  square(n, std::bit_cast<double*>(input), product.data());
  expect(std::cmp_equal(std::ranges::count(product, n), count), "the product of what was uploaded");
}

void keeps_blocking_capture(const Words& /*unused*/) {
  constexpr int n = 4;
  client::start_cuda();
  auto* matrices = std::bit_cast<double*>(client::on_device(sizeof(double) * 2 * n * n));
  EXPECT_OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
  square(n, matrices, matrices + std::ptrdiff_t{n} * n);
  CUgraph graph = nullptr;
  EXPECT_OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
}

/// The device needs a second for the product, which is long after the call has given it up.
void outlives_timeout(const Words& /*unused*/) {
  constexpr int n = 100;
  constexpr std::size_t count = std::size_t{n} * n;
  client::start_cuda();
  const std::vector<double> ones(count, 1);
  auto* product = client::pinned<double>(count);
  square(n, ones.data(), product);
  expect(std::cmp_equal(std::count(product, product + count, n), count), "an exact product");
  std::fill_n(product, count, -1);
  std::this_thread::sleep_for(std::chrono::milliseconds(1200));
  // cudasim does the work that is due whenever it is asked about any stream.
  EXPECT_OK(cuStreamQuery(client::new_stream()));
  expect(std::cmp_equal(std::count(product, product + count, -1), count),
         "the program's later values to stay");
}

/// Prints the driver calls that a small product makes, before the program starts CUDA and after.
void counts_queries(const Words& /*unused*/) {
  const auto calls_for_one_product = [] {
    constexpr int n = 2;
    std::array<double, 4> a{};
    std::array<double, 4> b{};
    std::array<double, 4> c{};
    const double one = 1;
    const long long before = cudasim_counter("calls");
    dgemm_("N", "N", &n, &n, &n, &one, a.data(), &n, b.data(), &n, &one, c.data(), &n);
    return cudasim_counter("calls") - before;
  };
  calls_for_one_product();
  std::cout << calls_for_one_product() << ' ';
  client::start_cuda();
  std::cout << calls_for_one_product() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return client::act(argc, argv,
                     {{"keeps_context", keeps_context},
                      {"keeps_capture", keeps_capture},
                      {"resets_device", resets_device},
                      {"hogs_memory", hogs_memory},
                      {"pinned_inputs", pinned_inputs},
                      {"pinned_result", pinned_result},
                      {"pins_afterwards", pins_afterwards},
                      {"follows_default_stream", follows_default_stream},
                      {"keeps_blocking_capture", keeps_blocking_capture},
                      {"outlives_timeout", outlives_timeout},
                      {"races_to_first_call", races_to_first_call},
                      {"counts_queries", counts_queries},
                      {"iterates_on_device", iterates_on_device}});
}
