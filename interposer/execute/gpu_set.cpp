#include "execute/gpu_set.h"

#include <utility>

#include "execute/emulation_test.h"
#include "execute/self_test.h"
#include "system/errand.h"
#include "system/processors.h"
#include "system/spark.h"
#include "system/threads.h"

namespace blasoff {

GpuSet::GpuSet(const CurrentSetup& setup, ExitGate& gate) : setup_(setup), gate_(gate), host_(host_model()) {}

Rates GpuSet::rates(Routine routine, const Settings& settings, const BlasModel& blas, bool are_known) const {
  const FixedList<int> ids =
      are_known && started_ ? choose_devices(settings.devices, models_, rank_) : FixedList<int>{};
  if (ids.empty()) return rates_for(routine, settings, host_, DeviceModel{}, blas);
  FixedList<DeviceBudget> chosen;
  for (const int id : ids) chosen.add(budget(id, settings));
  return rates_for(routine, settings, host_, chosen, blas);
}

DeviceBudget GpuSet::budget(int id, const Settings& settings) const {
  DeviceBudget budget = budget_of(id, settings, models_, rank_);
  budget.model = model(id);
  return budget;
}

const cuda::DeviceInfo* GpuSet::first_device(const Settings& settings) const {
  const FixedList<int> ids = choose_devices(settings.devices, models_, rank_);
  return ids.empty() ? nullptr : &info(ids[0]);
}

Reason GpuSet::reason_to_wait() {
  if (const auto known = reason_to_wait_.load()) return *known;
  Reason reason = Reason::start_not_earned;
  on_own_thread([&] { reason = cuda::driver_absence().value_or(reason); }, WithNoThread::stay);
  reason_to_wait_ = reason;
  return reason;
}

std::optional<cuda::Error> GpuSet::refusal() const {
  if (failed_) return start_failure_;
  if (forked_) return cuda::Error(Reason::forked, "CUDA cannot be used after a fork");
  return std::nullopt;
}

// Having no GPU is ordinary. Having one that cannot be used is worth a warning.
void GpuSet::mention(const cuda::Error& error, const std::string& consequence) {
  const bool ordinary = error.reason == Reason::no_driver || error.reason == Reason::driver_stub ||
                        error.reason == Reason::built_without_cuda ||
                        (error.reason == Reason::no_device && gpus_.empty());
  if (!has_mentioned_.exchange(true))
    log().write(ordinary ? LogLevel::info : LogLevel::warn, consequence + ": " + error.what());
}

void GpuSet::survey() {
  const SignalsBlocked blocked;
  const std::vector<cuda::DeviceInfo> visible = cuda::visible_devices();
  gate_.arm();
  gpus_.clear();
  models_.resize(visible.size());
  std::ranges::transform(visible, models_.begin(), &cuda::DeviceInfo::model);
  rank_ = rank_for_devices();
  std::size_t widest = 1;
  for (const Settings& settings : config().routines)
    widest = std::max(widest, choose_devices(settings.devices, models_, rank_).size());
  for (const cuda::DeviceInfo& info : visible)
    gpus_.push_back(new Gpu(info, staging_threads_each(config().process, host_, widest)));
}

template <class Work>
std::optional<cuda::Error> GpuSet::inside_cuda(const std::atomic<bool>& is_exiting, const Work& work) {
  try {
    if (auto reason = refusal()) return reason;
    on_own_thread([&] {
      const ExitGate::Pass pass(gate_);
      if (is_exiting) throw cuda::Error(Reason::exiting, "the program is exiting");
      work();
    });
    return std::nullopt;
  } catch (...) {
    return cuda::current_failure();
  }
}

std::optional<cuda::Error> GpuSet::start() {
  if (started_) return refusal();
  tried_ = true;
  return inside_cuda(gate_.stop_flag(), [&] {
    const std::lock_guard lock(start_mutex_);
    if (const auto reason = refusal()) throw cuda::Error(*reason);
    try {
      if (!started_) survey();
      started_ = true;
    } catch (const cuda::Error& error) {
      start_failure_ = error;
      failed_ = true;
      mention(error, "calls stay on the CPU");
      throw;
    }
  });
}

OffloadOptions GpuSet::options_for(Routine routine, const Settings& settings, const BlasModel& blas) const {
  return {routine,
          settings,
          rates(routine, settings, blas),
          choose_devices(settings.devices, models_, rank_),
          gate_,
          &gate_.stop_flag()};
}

OpenGpu GpuSet::open_one(int id, const OffloadOptions& options, bool tests) {
  const auto introduce = [&](const OpenGpu& gpu) {
    const cuda::DeviceInfo& info = gpu.lender->context().info();
    gate_.arm();
    if (!info.cuda_path_refusal.empty()) log().warn(config().cuda_path_warning(info.cuda_path_refusal));
    log().info("device " + std::to_string(id) + " is " + info.name + ", with cuBLAS " +
               info.model.cublas.text() + " from " + info.cublas_path);
  };
  const auto test = [&](const OpenGpu& gpu) {
    self_test(gpu, options);
    gate_.arm();
  };
  return gpus_[id]->open(budget(id, options.settings), config().process.cuda_path, std::cref(introduce),
                         tests ? Gpu::Hook(std::cref(test)) : nullptr);
}

bool GpuSet::doubts_emulation(const OffloadOptions& options) const {
  return options.rates.emulation.is_possible() &&
         !std::ranges::all_of(options.devices, [&](int id) { return gpus_[id]->is_emulation_graded(); });
}

EmulationRates GpuSet::proven_emulation(std::span<const OpenGpu> gpus, const OffloadOptions& options) {
  const auto rates_now = [&] {
    FixedList<DeviceBudget> budgets;
    for (const OpenGpu& gpu : gpus) budgets.add(budget(gpu.budget.id, options.settings));
    return emulation_rates(options.routine.precision, options.settings, budgets);
  };
  // The devices may have been opened with an older cuBLAS than was assumed.
  if (!rates_now().is_possible()) return {};
  for (const OpenGpu& gpu : gpus) {
    const int id = gpu.budget.id;
    const auto passes = [&] {
      // A user who asks for emulation and also fixes the mantissa has chosen that accuracy.
      if (model(id).emulation_bar == EmulationBar::fixed_mantissa) return true;
      const std::optional<std::string> flaw = find_flaw_in_emulation(gpu, options);
      if (flaw) log().warn("device " + std::to_string(id) + " will not emulate FP64: " + *flaw);
      return !flaw;
    };
    try {
      gpus_[id]->grade_emulation(std::cref(passes));
    } catch (const cuda::Error& error) {
      if (error.sticky || error.reason == Reason::exiting) throw;
      // The next call tries again.
      return {};
    }
  }
  return rates_now();
}

FixedList<OpenGpu> GpuSet::open_all(OffloadOptions& options, bool tests) {
  FixedList<OpenGpu> opened;
  std::optional<cuda::Error> failure;
  const auto leave_out = [&](int id, const cuda::Error& error) {
    failure = error;
    if (error.reason != Reason::device_retired && error.reason != Reason::exiting)
      mention(error, "device " + std::to_string(id) + " is not used");
  };
  for (const int id : options.settings.devices.ids) {
    if (id >= std::ssize(gpus_))
      leave_out(id, {Reason::no_device, "the last visible id is " + std::to_string(gpus_.size() - 1)});
  }
  for (const int id : options.devices) {
    try {
      opened.add(open_one(id, options, tests));
    } catch (const cuda::Error& error) {
      leave_out(id, error);
    }
  }
  if (opened.empty() && failure) throw cuda::Error(*failure);
  if (options.rates.emulation.is_possible()) options.rates.emulation = proven_emulation(opened, options);
  return opened;
}

std::optional<cuda::Error> GpuSet::open(OffloadOptions& options) {
  return inside_cuda(*options.is_exiting, [&] { open_all(options, true); });
}

Outcome GpuSet::run(DeviceWork& work, OffloadOptions options) {
  Outcome outcome{{}, true};
  const auto failure = inside_cuda(*options.is_exiting, [&] {
    const FixedList<OpenGpu> gpus = open_all(options, work.waits_for_self_test());
    work.consider(options, gpus);
    outcome.was_refused = false;
    run_on_devices(work, options, gpus, outcome);
  });
  if (failure) outcome.failure = failure;
  return outcome;
}

}  // namespace blasoff
