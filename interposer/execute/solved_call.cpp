#include "execute/solved_call.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "execute/saved_inputs.h"
#include "execute/shipper.h"
#include "execute/solver_errand.h"
#include "lapack/residual.h"
#include "plan/policy.h"
#include "plan/schedule.h"
#include "plan/solver_cost.h"

namespace blasoff {

namespace {

using lapack::Parameter;

/// A short vector of ours, and its place on the device.
struct Small {
  explicit Small(const View& device)
      : bytes(device.rows * device.cols * device.element_bytes), shipment{device, device} {
    shipment.host.data = bytes.data();
    shipment.host.ld = device.rows;
  }

  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  std::vector<std::byte> bytes;
  Shipment shipment;
};

/// One try at a call, with all the host memory that it needs.
class Solution {
 public:
  Solution(const lapack::Problem& problem, SvdMethod method, std::int64_t chunk_bytes, const DeviceRun& run,
           Timeline* timeline)
      : problem_(problem),
        recipe_(make_recipe(problem, method, run.lease.device_memory().data(), run.outcome.math)),
        chunk_bytes_(chunk_bytes),
        run_(run),
        timeline_(timeline) {}

  /// False if it was a polar SVD that is not accurate, and the inputs are as they were.
  bool find(const lapack::WorkspaceNeed& workspace) {
    upload();
    SavedInputs saved(recipe_, run_.copies);
    const double perturbation = compute(workspace, saved);
    download_small();
    const bool succeeded = std::ranges::all_of(infos_.as<int>(), [](int info) { return info == 0; });
    if (recipe_.is_polar() && !(succeeded && perturbation <= 8 * epsilon() * value(0))) return false;
    if (!succeeded) throw cuda::Error(Reason::nonzero_info, "cuSOLVER gave an info that is not 0");
    try {
      const lapack::Problem after = write_back();
      const bool verifies = run_.options.settings.verify;
      if (!(verifies || recipe_.is_polar()) || lapack::has_small_residual(saved.as_before(problem_), after))
        return true;
      if (!recipe_.is_polar())
        throw cuda::Error(Reason::verify_failed, "a result does not match its inputs", true);
    } catch (...) {
      saved.restore();
      throw;
    }
    saved.restore();
    return false;
  }

 private:
  Precision precision() const { return problem_.routine.precision; }
  double epsilon() const { return is_double(precision()) ? 0x1p-52 : 0x1p-23; }
  double value(std::int64_t i) const {
    return load(problem_.routine.real_precision(), values_.shipment.host.at(i, 0)).real();
  }
  bool factorises() const { return recipe_.steps[0].kind == lapack::SolverStep::Kind::getrf; }

  static void require_finite(double largest) {
    if (!std::isfinite(largest)) throw cuda::Error(Reason::not_finite, "");
  }

  void upload() {
    std::atomic<double> largest = 0;
    View diagonal = recipe_.identity.block({0, 1}, {0, recipe_.identity.cols});
    ++diagonal.ld;
    Small ones(diagonal);
    Shipper shipper(run_, precision(), timeline_);
    for (const View& zeros : {recipe_.infos, recipe_.identity}) {
      if (!zeros.empty()) run_.lease.lanes().clear({zeros.data, zeros.end()});
    }
    for (const Shipment& input : recipe_.inputs) shipper.add(input, chunk_bytes_, &largest);
    for (std::int64_t i = 0; i < diagonal.cols; ++i) store(precision(), ones.shipment.host.at(0, i), 1);
    shipper.add(ones.shipment, chunk_bytes_);
    if (!factorises()) {
      for (std::int64_t i = 0; std::int64_t & pivot : pivots_.as<std::int64_t>())
        pivot = problem_.integer(Parameter::ipiv, i++);
      shipper.add(pivots_.shipment, chunk_bytes_);
    }
    shipper.upload();
    require_finite(largest);
    // LAPACK scales such a matrix first, and cuSOLVER does not promise to.
    const double limit = is_double(precision()) ? 1e140 : 1e15;
    const bool takes_norms = !recipe_.values.empty() || problem_.routine.family == Family::geqrf;
    if (takes_norms && largest > 0 && (largest > limit || largest < 1 / limit))
      throw cuda::Error(Reason::extreme_scale, "");
  }

  double compute(const lapack::WorkspaceNeed& workspace, SavedInputs& saved) {
    const auto seconds_in = [&](Math math) {
      return recipe_seconds(recipe_, math, run_.options.settings, run_.options.rates);
    };
    double perturbation = 0;
    const auto solve = [&] {
      SolverErrand solver(run_, recipe_, workspace);
      saved.start();
      if (!problem_.u.empty() && problem_.range != 'V') run_.copies.prefault(problem_.u);
      // Emulation goes native for data with a very wide spread of exponents.
      perturbation = solver.wait(seconds_in(Math::native));
    };
    timeline_ != nullptr ? timeline_->time_on_device(Activity::compute, cuda::first_compute_lane, solve)
                         : solve();
    run_.outcome.kernel_seconds += seconds_in(run_.outcome.math);
    saved.finish();
    return perturbation;
  }

  void download_small() {
    Shipper shipper(run_, problem_.routine.real_precision(), timeline_);
    shipper.add(infos_.shipment, chunk_bytes_);
    shipper.add(values_.shipment, chunk_bytes_, &largest_result_);
    if (factorises()) shipper.add(pivots_.shipment, chunk_bytes_);
    shipper.download();
  }

  /// The eigenvalues in (vl, vu], or those that were asked for by index.
  Range wanted_indices() const {
    if (problem_.range != 'V')
      return {problem_.indices.first, std::min(problem_.indices.size, problem_.w.rows)};
    const auto count_up_to = [&](Parameter bound) {
      std::int64_t count = 0;
      while (count < problem_.n && value(count) <= problem_.real(bound)) ++count;
      return count;
    };
    return {count_up_to(Parameter::vl), count_up_to(Parameter::vu) - count_up_to(Parameter::vl)};
  }

  void write_small(Range wanted) {
    for (std::int64_t i = 0; factorises() && i < problem_.k; ++i) {
      const std::int64_t pivot = pivots_.as<std::int64_t>()[i];
      if (pivot <= i || pivot > problem_.m)
        throw cuda::Error(Reason::device_error, "cuSOLVER gave a pivot that is no row");
      problem_.set_integer(Parameter::ipiv, i, pivot);
    }
    if (wanted.size > 0)
      std::memcpy(problem_.w.data, values_.shipment.host.at(wanted.first, 0),
                  wanted.size * problem_.w.element_bytes);
    if (problem_.arguments[Parameter::found] == nullptr) return;
    problem_.set_integer(Parameter::found, 0, wanted.size);
    const bool is_whole = problem_.range != 'V' && wanted.size == problem_.n;
    for (std::int64_t i = 0; problem_.job == 'V' && i < wanted.size; ++i) {
      if (problem_.arguments[Parameter::ifail] != nullptr) problem_.set_integer(Parameter::ifail, i, 0);
      if (problem_.arguments[Parameter::isuppz] == nullptr || !is_whole) continue;
      problem_.set_integer(Parameter::isuppz, 2 * i, 1);
      problem_.set_integer(Parameter::isuppz, 2 * i + 1, problem_.n);
    }
  }

  /// Gives the problem with its results, as a check of the residual takes it.
  lapack::Problem write_back() {
    require_finite(largest_result_);
    lapack::Problem after = problem_;
    after.w = values_.shipment.host;
    after.indices = wanted_indices();
    auto results = recipe_.results;
    if (lapack::is_eigenproblem(problem_.routine.family) && !problem_.u.empty()) {
      Shipment& vectors = results[results.size() - 1];
      after.u.cols = vectors.host.cols = after.indices.size;
      vectors.device = vectors.device.block({0, problem_.n}, after.indices);
    }
    Shipper shipper(run_, precision(), timeline_);
    for (const Shipment& result : results) shipper.add(result, chunk_bytes_, &largest_result_);
    shipper.download();
    require_finite(largest_result_);
    write_small(after.indices);
    if (timeline_ != nullptr) timeline_->finish();
    return after;
  }

  const lapack::Problem& problem_;
  const Recipe recipe_;
  std::int64_t chunk_bytes_;
  const DeviceRun& run_;
  Timeline* timeline_;
  Small infos_{recipe_.infos};
  Small pivots_{recipe_.pivots};
  Small values_{recipe_.values};
  std::atomic<double> largest_result_ = 0;
};

/// Calls take turns over like devices. Others would give other bits.
std::size_t choose_place(std::span<const OpenGpu> gpus) {
  static constinit std::atomic<std::size_t> turn = 0;
  const auto largest =
      std::ranges::max_element(gpus, {}, [](const OpenGpu& gpu) { return gpu.budget.bytes; });
  FixedList<std::size_t> alike;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (gpus[i].budget.bytes == largest->budget.bytes && gpus[i].budget.model == largest->budget.model)
      alike.add(i);
  }
  return alike[turn++ % alike.size()];
}

}  // namespace

void SolvedCall::consider(const OffloadOptions& options, std::span<const OpenGpu> gpus) {
  if (options.settings.verify && lapack::is_generalised(problem_.routine.family) && problem_.u.empty()) {
    problem_.u = {nullptr, problem_.n, problem_.indices.size, problem_.n, problem_.a.element_bytes};
    has_own_vectors_ = true;
  }
  place_ = choose_place(gpus);
  const OpenGpu& gpu = gpus[place_];
  const cuda::Context::Current current(gpu.lender->context());
  const bool would_emulate = predict(problem_, options.settings, options.rates).math == Math::emulated;
  if (would_emulate && gpu.lender->context().solver_can_emulate()) math_ = Math::emulated;
  try {
    measure(options, gpu);
  } catch (const cuda::Error& error) {
    if (math_ == Math::native || error.reason != Reason::out_of_memory) throw;
    // Emulation takes more workspace. This follows from the budget, and never from what is free.
    Rates native_rates = options.rates;
    native_rates.emulation = {};
    if (!decide(problem_, options.settings, native_rates).offload) throw;
    math_ = Math::native;
    measure(options, gpu);
  }
}

void SolvedCall::measure(const OffloadOptions& options, const OpenGpu& gpu) {
  device_bytes_ = 0;
  workspace_ = {};
  const auto require_room = [&] {
    if (device_bytes_ + workspace_.device > gpu.budget.bytes)
      throw cuda::Error(Reason::out_of_memory, "it needs at least " +
                                                   std::to_string((device_bytes_ + workspace_.device) >> 20) +
                                                   " MiB on one device");
  };
  for (const SvdMethod method : {SvdMethod::polar, SvdMethod::iteration}) {
    const Recipe recipe = make_recipe(problem_, method, nullptr, math_);
    device_bytes_ = std::max(device_bytes_, recipe.bytes);
    require_room();
    for (const lapack::SolverStep& step : recipe.steps) {
      const lapack::WorkspaceNeed need = gpu.lender->context().workspace_for(step);
      workspace_ = {std::max(workspace_.device, need.device), std::max(workspace_.host, need.host)};
      options.gate.arm_after(2000 + static_cast<std::size_t>(step.kind));
    }
    if (!recipe.is_polar()) break;
  }
  require_room();
}

FixedList<std::optional<MemoryNeed>> SolvedCall::divide(const OffloadOptions& options,
                                                        std::span<const DeviceBudget> devices,
                                                        int shortages) {
  constexpr std::int64_t least_chunk = 1024;
  FixedList<std::optional<MemoryNeed>> needs;
  // Only the ring can shrink.
  chunk_bytes_ = options.settings.staging_chunk >> 2 * shortages;
  if (chunk_bytes_ < least_chunk) return needs;
  const Recipe recipe = make_recipe(problem_);
  const std::int64_t vectors = 16 * (problem_.k + staging_alignment);
  std::int64_t piece = std::min(vectors, chunk_bytes_ + staging_alignment);
  for (const Shipment& each : recipe.inputs)
    piece = std::max(piece, Shipper::largest_piece(each, chunk_bytes_));
  for (const Shipment& each : recipe.results)
    piece = std::max(piece, Shipper::largest_piece(each, chunk_bytes_));
  // Uploads and downloads never overlap, so one ring serves both.
  const MemoryNeed need{device_bytes_ + workspace_.device, 1, 1,
                        ring_bytes(piece, ample_ring_bytes(chunk_bytes_), recipe.link_bytes())};
  for (std::size_t i = 0; i < devices.size(); ++i)
    needs.add(i == place_ ? std::optional(need) : std::nullopt);
  return needs;
}

void SolvedCall::run(const DeviceRun& run) {
  std::vector<std::byte> vectors(has_own_vectors_ ? problem_.u.pitch_bytes() * problem_.u.cols : 0);
  if (has_own_vectors_) problem_.u.data = vectors.data();
  run.outcome.tile = problem_.extents();
  run.outcome.math = math_;
  for (const SvdMethod method : {SvdMethod::polar, SvdMethod::iteration}) {
    std::optional<Timeline> timeline;
    if (run.options.settings.report_tiles) timeline.emplace(run);
    if (Solution(problem_, method, chunk_bytes_, run, timeline ? &*timeline : nullptr).find(workspace_))
      return;
  }
}

}  // namespace blasoff
