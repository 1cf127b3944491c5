#include "resident.h"

#include <deque>

#include "../machine.h"
#include "operands.h"
#include "plan/emulated_tiling.h"
#include "plan/recipe.h"
#include "staging/copy.h"
#include "staging/copy_pool.h"
#include "staging/streaming.h"
#include "timing.h"

namespace blasoff::tools {
namespace {

constexpr std::int64_t staging_bytes = 32 << 20;
/// Well beyond any cache.
constexpr const char* packed_case = "dgemm:8192x1x8192";

/// Starts on a page, as pinned memory does.
struct alignas(4096) HostRing {
  std::array<std::byte, staging_bytes> bytes;
};

}  // namespace

Resident::Resident(const Settings& settings)
    : lender_(cuda::open_device(devices_for(settings).front().id, settings.cuda_path),
              budgets_for(settings)[0]),
      current_(lender_.context()) {}

std::byte* Resident::reserve(std::int64_t bytes, std::int64_t workspace_bytes) {
  lease_.reset();
  lease_ = std::make_unique<Lease>(lender_,
                                   MemoryNeed{bytes, 1, 1, staging_bytes, staging_bytes, workspace_bytes});
  return lease_->device_memory().data();
}

template <class Visitor>
void Resident::through_staging(const View& host, const View& on_device, Visitor visit) {
  std::byte* staging = lease_->upload_ring().data();
  const std::int64_t bytes = host.pitch_bytes() * host.all_cols();
  for (std::int64_t done = 0; done < bytes; done += staging_bytes) {
    const std::int64_t size = std::min(staging_bytes, bytes - done);
    visit(host.data + done, cuda::Transfer{staging, size, on_device.data + done, size, size, 1});
  }
}

Call Resident::upload(const Call& call, Math math) {
  const auto room = [](const View& view) { return round_up(view.pitch_bytes() * view.all_cols(), 256); };
  const Precision precision = call.routine.precision;
  math_ = math;
  // For a larger product, cuBLAS allocates for itself.
  const auto bounded = [](std::int64_t extent) { return std::min(extent, most_emulated_edge); };
  const std::int64_t workspace =
      math == Math::emulated && is_double(precision)
          ? emulation_workspace_bytes(precision, bounded(call.m), bounded(call.n), bounded(call.k))
          : 0;
  std::byte* next = reserve(room(call.a) + room(call.b) + room(call.c), workspace);
  Call on_device = call;
  for (const auto operand : {&Call::a, &Call::b, &Call::c}) {
    (on_device.*operand).data = next;
    next += room(call.*operand);
    through_staging(call.*operand, on_device.*operand,
                    [&](const std::byte* host, const cuda::Transfer& transfer) {
                      std::memcpy(transfer.host, host, transfer.width);
                      lanes().upload(transfer);
                      lanes().drain();
                    });
  }
  return on_device;
}

void Resident::run(const Call& on_device) {
  lanes().compute(cuda::first_compute_lane, on_device, {math_, lease_->workspace()});
  lanes().drain();
}

void Resident::download(const View& on_device, const View& result) {
  through_staging(result, on_device, [&](std::byte* host, const cuda::Transfer& transfer) {
    lanes().download(transfer);
    lanes().drain();
    std::memcpy(host, transfer.host, transfer.width);
  });
}

double Resident::run_as_rewritten(const lapack::Problem& problem, Math math) {
  using lapack::Parameter;
  if (!lender_.context().solver_can_emulate()) math = Math::native;
  Recipe recipe = make_recipe(problem, SvdMethod::iteration, nullptr, math);
  lapack::WorkspaceNeed need;
  for (const lapack::SolverStep& step : recipe.steps) {
    const auto [device, host] = lender_.context().workspace_for(step);
    need = {std::max(need.device, device), std::max(need.host, host)};
  }
  recipe = make_recipe(problem, SvdMethod::iteration, reserve(recipe.bytes + need.device), math);
  const auto with_host = [](std::byte* data, std::int64_t pitch, const View& device) {
    return cuda::Transfer{
        data, pitch, device.data, device.pitch_bytes(), device.rows * device.element_bytes, device.cols};
  };
  std::vector<std::int64_t> pivots(recipe.pivots.rows);
  for (std::size_t i = 0; i < pivots.size(); ++i) pivots[i] = static_cast<std::int64_t>(i) + 1;
  const auto pivots_transfer =
      with_host(reinterpret_cast<std::byte*>(pivots.data()), 8 * std::ssize(pivots), recipe.pivots);
  std::vector<std::byte> identity(recipe.identity.pitch_bytes() * recipe.identity.cols);
  for (std::int64_t i = 0; i < recipe.identity.cols; ++i)
    store(problem.routine.precision, &identity[i * (recipe.identity.pitch_bytes() + problem.a.element_bytes)],
          1);
  if (!identity.empty())
    lanes().upload(with_host(identity.data(), recipe.identity.pitch_bytes(), recipe.identity));
  if (!pivots.empty()) lanes().upload(pivots_transfer);
  lanes().drain();

  std::vector<std::byte> host_workspace(need.host);
  std::vector<std::unique_ptr<void, void (*)(void*)>> arrays;
  std::vector<Copy> to_store;
  const double seconds = seconds_of([&] {
    for (const Shipment& input : recipe.inputs)
      lanes().upload(with_host(input.host.data, input.host.pitch_bytes(), input.device));
    lanes().drain();
    for (const lapack::SolverStep& step : recipe.steps)
      lanes().solve(cuda::first_compute_lane, step,
                    {lease_->device_memory().subspan(recipe.bytes), host_workspace});
    lanes().drain();
    for (const Shipment& result : recipe.results) {
      const std::int64_t pitch = result.device.rows * result.device.element_bytes;
      auto* fresh = static_cast<std::byte*>(
          arrays.emplace_back(std::malloc(pitch * result.device.cols), std::free).get());
      lanes().download(with_host(fresh, pitch, result.device));
      to_store.push_back({Direction::unpack, result.host, {0, result.host.cols}, fresh, pitch});
    }
    if (!pivots.empty()) lanes().download(pivots_transfer);
    if (!problem.w.empty())
      lanes().download(with_host(problem.w.data, problem.w.pitch_bytes(), recipe.values));
    lanes().drain();
  });
  for (const Copy& copy : to_store) copy_columns(copy, copy.cols);
  for (std::int64_t i = 0; i < std::ssize(pivots); ++i) problem.set_integer(Parameter::ipiv, i, pivots[i]);
  return seconds;
}

double Resident::link_rate(bool up, bool down) {
  std::byte* device = reserve(2 * staging_bytes);
  std::byte* host = lease_->upload_ring().data();
  // The amount grows until it takes long enough to time, whatever the link.
  for (std::int64_t bytes = 1 << 16;; bytes *= 4) {
    const std::int64_t size = std::min(bytes, staging_bytes);
    const double seconds = median_seconds([&] {
      for (std::int64_t done = 0; done < bytes; done += size) {
        if (up) lanes().upload({host, size, device, size, size, 1});
        if (down) lanes().download({host + staging_bytes, size, device + staging_bytes, size, size, 1});
      }
      lanes().drain();
    });
    if (seconds > 0.01) return static_cast<double>(bytes) / seconds;
  }
}

double packing_rate(int threads) {
  constexpr std::int64_t rows = 2048;
  constexpr std::int64_t cols = 256;
  constexpr std::int64_t strip_bytes = rows * cols * sizeof(double);
  constexpr std::int64_t strips_in_ring = staging_bytes / strip_bytes;
  const Operands operands(parse_case(packed_case));
  const View& matrix = operands.call().a;
  const auto ring = std::make_unique<HostRing>();
  CopyPool::Client pool(*new CopyPool(threads));
  const double seconds = median_seconds([&] {
    std::deque<CopyJob> jobs;
    const auto finish = [&](std::size_t job) {
      while (!jobs[job].done()) pool.help();
    };
    for (std::int64_t strip = 0; strip < matrix.rows * matrix.cols / (rows * cols); ++strip) {
      if (strip >= strips_in_ring) finish(strip - strips_in_ring);
      const View tile =
          matrix.block({strip * cols / matrix.cols * rows, rows}, {strip * cols % matrix.cols, cols});
      pool.start(jobs.emplace_back(), {.tile = tile,
                                       .cols = {0, cols},
                                       .staged = ring->bytes.data() + strip % strips_in_ring * strip_bytes,
                                       .staged_pitch = strip_bytes / cols});
    }
    for (std::size_t job = 0; job < jobs.size(); ++job) finish(job);
  });
  return matrix.bytes() / seconds;
}

double streaming_rate() {
  const Operands operands(parse_case(packed_case));
  const View& matrix = operands.call().a;
  const auto ring = std::make_unique<HostRing>();
  return matrix.bytes() / median_seconds([&] {
           for (const std::byte* from = matrix.data; from < matrix.at(0, matrix.cols);
                from += staging_bytes) {
             stream_bytes(ring->bytes.data(), from, staging_bytes, staging_bytes);
           }
           finish_streaming();
         });
}

}  // namespace blasoff::tools
