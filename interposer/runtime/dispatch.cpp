#include "runtime/dispatch.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "cpu/lapack_choice.h"
#include "cuda/profiler.h"
#include "loader/thread_id.h"
#include "plan/policy.h"
#include "runtime/offload.h"
#include "system/caller_state.h"

namespace blasoff {
namespace {

/// Under `reproducible`, other threads' calls must not count. So the main thread earns the start alone, and
/// the others need not.
StartLedger& ledger_for(const Settings& settings) {
  static constinit StartLedger shared;
  if (!settings.reproducible) return shared;
  thread_local StartLedger own(loader::thread_id() == getpid() ? 0
                                                               : cuda_start_seconds + solver_start_seconds);
  return own;
}

/// What the calls inside this thread's LAPACK call on the CPU have come to so far.
struct InnerCalls {
  double seconds = 0;
  double flops = 0;
};
constinit thread_local InnerCalls inner_calls;

/// One call on its way: from a decision, through an offload, to a record.
class Dispatch {
 public:
  Dispatch(Operation& operation, Record& record)
      : operation_(operation),
        record_(record),
        ledger_(ledger_for(settings())),
        cpu_(operation.cpu_model()) {}

  Decision decide() const {
    return decide(process_.gpus.rates(operation_.routine(), settings(), cpu_, ledger_.is_paid()));
  }

  Decision decide(const Rates& rates) const {
    const Appraisal appraisal = operation_.appraise(settings(), rates);
    const Decision decision = blasoff::decide(operation_.routine(), appraisal, settings(), rates);
    record_.reason = decision.reason;
    record_.threshold = settings().threshold.value_or(-1);
    record_.flops = appraisal.valid ? appraisal.flops : 0;
    record_.predicted_cpu_seconds = decision.cpu_seconds;
    record_.predicted_gpu_seconds = decision.offloaded_seconds;
    return decision;
  }

  /// For a call that a GPU would take, or would if the mode let it.
  void note_repeats(const Decision& decision) const {
    const bool is_offload_sized =
        decision.offload || (decision.reason == Reason::mode_cpu && decision.saving() > 0);
    if (is_offload_sized && process_.reports.any()) process_.operands.add(operation_.operands(), record_);
  }

  /// Finds the operands. If one is on a device, the call is done there, and the places say so. If that device
  /// fails, nothing can give the result, and the program stops.
  OperandPlaces run_where_operands_are(const Decision& decision) {
    OperandLocator& locator = process_.locator;
    process_.program_cuda.look(process_.gpus.has_loaded_driver());
    if (!locator.looks_at(decision.offload)) return {};
    // The driver may be waiting on another thread for the loader's lock, which a constructor holds.
    if (!every_pointer_is_checked && Errand::must_stay()) return {};
    try {
      const OperandPlaces places = operation_.locate(locator);
      if (!places.holder) return places;
      const cuda::ProfilerRange range(record_.symbol);
      if (const auto refusal = start(decision)) throw cuda::Error(*refusal);
      record_.reason = Reason::device_operand;
      const GpuQueue::Place place(process_.queue, decision.offloaded_seconds);
      Offload offload = offload_from(place);
      operation_.run_on_holder(offload, locator);
      return places;
    } catch (...) {
      process_.log().abort(
          operation_.routine().name() +
          " has an operand in GPU memory, so the CPU cannot finish it: " + cuda::current_failure().what());
    }
  }

  bool offload(const Decision& decision) {
    record_.is_held_back = ledger_.holds_back(decision);
    if (record_.is_held_back) return stays_for(process_.gpus.reason_to_wait());
    if (const auto refusal = process_.gpus.refusal()) {
      record_.start_seconds = ledger_.pay(decision);
      return stays_for(*refusal);
    }

    if (would_spoil_fork(decision)) return stays_for(Reason::fork_foreseen);
    if (decision.needs_solver) {
      if (const auto absence = process_.gpus.solver_absence()) return stays_for(*absence);
    }

    const bool is_warm = process_.has_offloaded;
    const GpuQueue::Place place(process_.queue,
                                decision.offloaded_seconds + (is_warm ? 0 : cuda_start_seconds));
    constinit thread_local int refusals = 0;
    refusals = is_crowded_out(decision, settings(), place.seconds_ahead(), refusals) ? refusals + 1 : 0;
    if (refusals > 0) return stays_for(Reason::gpu_queued);

    const bool knew_devices = ledger_.is_paid() && is_warm;
    if (const auto refusal = start(decision)) return stays_for(*refusal);
    if (!knew_devices && !decide().offload) return false;
    const cuda::ProfilerRange range(record_.symbol);
    Offload offload = offload_from(place);
    const bool done = still_pays(offload) && operation_.offload(offload);
    if (!is_warm) process_.has_offloaded = true;
    return done;
  }

  bool stays_for(Reason reason) {
    record_.reason = reason;
    return false;
  }

 private:
  const Settings& settings() const { return config_->of(operation_.routine()); }

  /// A user who has set `mode` or `threshold` has asked for the GPU, and gets a warning in the child instead.
  bool would_spoil_fork(const Decision& decision) const {
    return decision.reason == Reason::gpu_faster && !process_.gpus.has_loaded_driver() &&
           process_.program_cuda.may_start_cuda_in_workers() && !is_absence(process_.gpus.reason_to_wait());
  }

  /// A decision that counted on emulation is made again once the devices have shown whether they have it.
  bool still_pays(Offload& offload) const {
    if (!process_.gpus.doubts_emulation(offload.options())) return true;
    return offload.open() && decide(offload.options().rates).offload;
  }

  std::optional<cuda::Error> start(const Decision& decision) {
    record_.start_seconds += ledger_.pay(decision);
    const bool was_started = process_.gpus.has_started();
    auto refusal = process_.start_gpus();
    if (!was_started) config_ = &process_.config();  // It now has the rates that were tuned for this GPU.
    return refusal;
  }

  Offload offload_from(const GpuQueue::Place& place) const {
    OffloadOptions options = process_.gpus.options_for(operation_.routine(), settings(), cpu_);
    options.place = &place;
    return {process_, options, record_};
  }

  bool stays_for(const cuda::Error& failure) {
    note_failure(process_, failure, record_);
    return false;
  }

  Process& process_ = Process::get();
  Operation& operation_;
  Record& record_;
  const Config* config_ = &process_.config();
  StartLedger& ledger_;
  BlasModel cpu_;
};

/// Whether the call is one that, without a report, would have gone straight to the CPU BLAS.
bool is_slight(Reason reason) {
  return reason == Reason::below_threshold || reason == Reason::no_arithmetic || reason == Reason::mode_cpu;
}

}  // namespace

std::unique_ptr<cpu::Choice> choose_cpu_route(const Spelling& spelling, Routine routine,
                                              std::string_view name, const cpu::Origin& origin) noexcept {
  const CallerState kept;
  try {
    Process& process = Process::get();
    auto route = std::make_unique<cpu::Choice>(
        is_lapack(routine.family)
            ? cpu::choose_lapack(spelling, routine, origin)
            : cpu::choose_library(spelling, routine, name, origin, process.config().process.cpu_blas));
    const cpu::Choice& choice = *route;
    if (origin.is_optional && !choice.is_good) return nullptr;
    process.program_cuda.look(process.gpus.has_loaded_driver());
    warn_of_unknown_loader();
    if (!choice.refusal.empty())
      process.write_once(Process::Topic::cpu_blas, LogLevel::warn,
                         process.config().cpu_blas_warning(choice.refusal));
    process.log().info(std::string(spelling.spell(name).data()) +
                       (is_lapack(routine.family) ? " has the LAPACK " : " has the CPU BLAS ") + choice.path +
                       (choice.caller_width == Width::ilp64 ? " (ILP64)" : " (LP64)"));
    process.has_chosen_blas = true;
    if (process.tally != nullptr)
      process.tally->add_library(choice.path, choice.description, choice.library.make().current_model());
    return route;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

std::uint64_t unrecorded_volume(const cpu::Choice& choice, Routine routine) noexcept {
  const CallerState kept;
  const Process& process = Process::get();
  if (is_lapack(routine.family) && choice.function != nullptr && !choice.is_good) return 1UL << 63;
  if (process.records_calls() || choice.function == nullptr) return 0;
  // The program may yet take its BLAS's threads away.
  BlasModel slowest = choice.library.make().model;
  slowest.threads = 1;
  const auto least_volume = [&](Routine each) {
    const Settings& settings = process.config().of(each);
    return least_offloaded_volume(each, settings, process.gpus.rates(each, settings, slowest, false));
  };
  double volume = least_volume(routine);
  // The LAPACK calls inside one that went unseen would be taken for the program's.
  for (std::size_t i = Routine::blas_count; is_lapack(routine.family) && i < Routine::index_count; ++i) {
    if (Routine::at(i).precision == routine.precision)
      volume = std::min(volume, least_volume(Routine::at(i)));
  }
  return static_cast<std::uint64_t>(std::min(volume, 0x1p63));
}

bool are_host_pointers(const std::array<const void*, 3>& operands) noexcept {
  const int error = errno;
  const bool are_on_host = Process::existing()->locator.are_host_pointers(operands);
  errno = error;
  return are_on_host;
}

void notice_program_starting_cuda() noexcept {
  program_has_asked_for_cuda = true;
  Process* process = Process::existing();
  if (process == nullptr) return;
  const CallerState kept;
  if_memory_allows([&] {
    process->program_cuda.on_programs_start();
    process->program_cuda.look(process->gpus.has_loaded_driver());
  });
}

void warn_of_unknown_loader() noexcept {
  const CallerState kept;
  bool is_known = true;
  loader::with_objects_held([&] { is_known = loader::scopes_are_known(); });
  if (is_known) return;
  if_memory_allows([] {
    Process::get().write_once(Process::Topic::loader, LogLevel::warn,
                              std::string(loader::unknown_layout_text));
  });
}

bool take_news_of_tuned_rates() noexcept {
  std::atomic<bool>& news = Process::existing()->has_new_tuned_rates;
  return news.load(std::memory_order_relaxed) && news.exchange(false);
}

bool try_offload(Operation& operation, Record& record) noexcept {
  const CallerState caller;
  record.start = Clock::now();
  operation.describe(record);
  if (is_lapack(record.routine.family)) inner_calls = {};
  try {
    Dispatch dispatch(operation, record);
    const Decision decision = dispatch.decide();
    dispatch.note_repeats(decision);
    if (decision.reason == Reason::invalid_arguments ||
        (is_slight(decision.reason) && !every_pointer_is_checked))
      return false;
    const OperandPlaces places = dispatch.run_where_operands_are(decision);
    if (places.holder) return true;
    if (decision.offload && places.bars_kernels) return dispatch.stays_for(Reason::managed_memory);
    // Interval arithmetic relies on every operation rounding its way, and a GPU's would not.
    if (decision.offload && !caller.rounds_to_nearest()) return dispatch.stays_for(Reason::rounding_mode);
    return decision.offload && dispatch.offload(decision);
  } catch (const std::exception&) {
    // Nothing that has touched the result lets an exception out.
    record.reason = cuda::current_failure().reason;
    return false;
  }
}

void report_call(Record& record) noexcept {
  const CallerState kept;
  if (record.reason != Reason::invalid_arguments)
    record.seconds = Seconds(Clock::now() - record.start).count();
  if (is_lapack(record.routine.family)) {
    record.seconds -= record.inner_seconds = inner_calls.seconds;
    record.flops -= record.inner_flops = std::min(inner_calls.flops, record.flops);
  }
  if_memory_allows([&] {
    Process& process = Process::get();
    if (!process.records_calls() && is_slight(record.reason)) return;
    if (record.inside) inner_calls = {inner_calls.seconds + record.seconds, inner_calls.flops + record.flops};
    if (process.tally != nullptr) {
      process.tally->add(record);
      if (process.records_calls()) process.tally->has_small_calls = true;
    }
    if (const cuda::DeviceInfo* gpu = process.reports.any() && process.gpus.has_started()
                                          ? process.gpus.first_device(process.config().of(record.routine))
                                          : nullptr)
      record.gpu = {gpu->name.c_str(), process.gpus.model(gpu->id), process.gpus.visible_count()};
    process.reports.for_each([&](Report& report) { report.add(record); });
    if (process.config().process.log_level == LogLevel::debug)
      process.log().write(LogLevel::debug, readable_call_row(record));
  });
}

}  // namespace blasoff
