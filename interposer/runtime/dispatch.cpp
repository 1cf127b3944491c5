#include "runtime/dispatch.h"

#include <unistd.h>

#include "cuda/profiler.h"
#include "loader/thread_id.h"
#include "plan/start_ledger.h"
#include "runtime/offload.h"
#include "system/caller_state.h"

namespace blasoff {
namespace {

/// Under `reproducible`, other threads' calls must not count. So the main thread earns the start alone, and
/// the others need not.
StartLedger& ledger_for(const Settings& settings) {
  static constinit StartLedger shared;
  if (!settings.reproducible) return shared;
  using enum StartLedger::State;
  thread_local StartLedger own(loader::thread_id() == getpid() ? cold : started);
  return own;
}

/// What the calls inside this thread's LAPACK call on the CPU have come to so far.
constinit thread_local InnerTotals inner_totals;

/// Whether the call is one that, without a report, would have gone straight to the CPU BLAS.
bool is_slight(Reason reason) {
  return reason == Reason::below_threshold || reason == Reason::no_arithmetic || reason == Reason::mode_cpu;
}

/// One call on its way from a decision, through the start of CUDA, to an offload.
class Dispatch {
 public:
  Dispatch(Operation& operation, Record& record, Routing& routing)
      : operation_(operation),
        record_(record),
        routing_(routing),
        ledger_(ledger_for(settings())),
        cpu_(operation.cpu_model()) {}

  void run(const cpu::InnerCallRules& rules, bool rounds_to_nearest) {
    const Decision decision = decide_first();
    note_repeats(decision);
    if (decision.reason == Reason::invalid_arguments) return;
    if (is_slight(decision.reason) && !every_pointer_is_checked) return;
    const OperandPlaces places = run_where_operands_are(decision);
    if (places.holder || !decision.offload) return;

    if (decision.reason == Reason::gpu_faster && !rules.by_cost_model) {
      routing_.is_part_of_outer = true;
    } else if (places.bars_kernels) {
      routing_.reason = Reason::managed_memory;
    } else if (!rounds_to_nearest) {
      // Interval arithmetic relies on every operation rounding its way, and a GPU's would not.
      routing_.reason = Reason::rounding_mode;
    } else if (const std::optional<Reason> flaw = operation_.precheck()) {
      routing_.reason = *flaw;
    } else if (may_start_cuda(decision)) {
      offload(decision);
    }
  }

 private:
  const Settings& settings() const { return config_->of(operation_.routine()); }
  Rates rates(bool of_own_devices) const {
    return process_.gpus.rates(operation_.routine(), settings(), cpu_, of_own_devices);
  }

  Decision decide(const Rates& rates) const {
    const Appraisal appraisal = operation_.appraise(settings(), rates);
    const Decision decision = blasoff::decide(operation_.routine(), appraisal, settings(), rates);
    routing_.reason = decision.reason;
    routing_.was_meant_for_gpu = routing_.was_meant_for_gpu && decision.offload;
    record_.threshold = settings().threshold.value_or(-1);
    record_.flops = appraisal.valid ? appraisal.flops : 0;
    record_.predicted_cpu_seconds = decision.cpu_seconds;
    record_.predicted_gpu_seconds = decision.offloaded_seconds;
    return decision;
  }

  // Until CUDA has started, a stand-in takes the place of the devices. A call with a fixed route must satisfy
  // the stand-in later too, or it would be offloaded only after some other call had started CUDA.
  Decision decide_first() const {
    const Decision decision = decide(rates(ledger_.is_paid()));
    if (!decision.has_fixed_route || !decision.offload || !process_.gpus.has_started()) return decision;
    const Decision other = decide(rates(!ledger_.is_paid()));
    return other.offload ? decide(rates(true)) : other;
  }

  /// For a call that a GPU would take, or would if the mode let it.
  void note_repeats(const Decision& decision) const {
    const bool is_offload_sized =
        decision.offload || (decision.reason == Reason::mode_cpu && decision.saving() > 0);
    if (is_offload_sized && process_.reports.any()) process_.operands.add(operation_.operands(), record_);
  }

  /// It does not ask the driver, which may be slow to answer while it starts. The host cannot read a device's
  /// memory.
  bool are_operands_surely_on_host() const {
    if (program_has_asked_for_cuda || every_pointer_is_checked) return false;
    return std::ranges::all_of(operation_.operands(), [](const auto& operand) {
      return operand.view.empty() || is_readable(operand.view.data);
    });
  }

  /// Finds the operands. If one is on a device, the call is done there, and the places say so. If that device
  /// fails, nothing can give the result, and the program stops.
  OperandPlaces run_where_operands_are(const Decision& decision) {
    OperandLocator& locator = process_.locator;
    if (process_.background_start.is_under_way() && are_operands_surely_on_host()) return {};
    process_.program_cuda.look(process_.gpus.has_loaded_driver());
    if (!locator.looks_at(decision.offload)) return {};
    // The driver may be waiting on another thread for the loader's lock, which a constructor holds.
    if (!every_pointer_is_checked && Task::must_stay()) return {};
    try {
      const OperandPlaces places = operation_.locate(locator);
      if (!places.holder) return places;
      const cuda::ProfilerRange range(record_.symbol);
      if (const auto refusal = start(decision)) throw cuda::Error(*refusal);
      routing_.reason = Reason::device_operand;
      const GpuQueue::Place place(process_.queue, decision.offloaded_seconds);
      Offload offload = offload_from(place);
      operation_.run_on_holder(offload, locator);
      routing_.route = offload.route();
      routing_.is_done = true;
      return places;
    } catch (...) {
      process_.log().abort(
          operation_.routine().name() +
          " has an operand in GPU memory, so the CPU cannot finish it: " + cuda::current_failure().what());
    }
  }

  /// If not, it notes why the call stays on the CPU.
  bool may_start_cuda(const Decision& decision) {
    routing_.was_meant_for_gpu = true;
    routing_.is_held_back = ledger_.holds_back(decision);
    if (routing_.is_held_back) {
      routing_.reason = process_.gpus.reason_to_wait();
      if (!is_absence(routing_.reason) && !would_spoil_fork())
        process_.background_start.follow(ledger_, process_, operation_.routine());
      return false;
    }
    if (const auto refusal = process_.gpus.refusal()) {
      ledger_.pay(decision);
      stay_for(*refusal);
      return false;
    }
    // A user who has set `mode` or `threshold` has asked for the GPU, and gets a warning in the child
    // instead.
    if (decision.reason == Reason::gpu_faster && would_spoil_fork()) {
      routing_.reason = Reason::fork_foreseen;
      return false;
    }
    const auto absence = decision.needs_solver ? process_.gpus.solver_absence() : std::nullopt;
    if (absence) stay_for(*absence);
    return !absence;
  }

  bool would_spoil_fork() const {
    return !process_.has_begun_start() && process_.program_cuda.may_start_cuda_in_workers() &&
           !is_absence(process_.gpus.reason_to_wait());
  }

  void offload(const Decision& decision) {
    const bool is_warm = process_.has_offloaded;
    const GpuQueue::Place place(process_.queue,
                                decision.offloaded_seconds + (is_warm ? 0 : cuda_start_seconds));
    if (is_refused_by_queue(decision, place)) return;
    const bool knew_devices = ledger_.is_paid() && is_warm;
    if (const auto refusal = start(decision)) {
      stay_for(*refusal);
      return;
    }
    if (!knew_devices && !decide(rates(true)).offload) return;

    const cuda::ProfilerRange range(record_.symbol);
    Offload offload = offload_from(place);
    routing_.is_done = still_pays(offload) && operation_.offload(offload);
    routing_.route = offload.route();
    routing_.reason = offload.setback().value_or(routing_.reason);
    if (!is_warm) process_.has_offloaded = true;
  }

  bool is_refused_by_queue(const Decision& decision, const GpuQueue::Place& place) const {
    constinit thread_local int refusals = 0;
    const bool is_refused = is_crowded_out(decision, settings(), place.seconds_ahead(), refusals);
    refusals = is_refused ? refusals + 1 : 0;
    if (is_refused) routing_.reason = Reason::gpu_queued;
    return is_refused;
  }

  /// A decision that counted on emulation is made again once the devices have shown whether they have it.
  bool still_pays(Offload& offload) const {
    if (!process_.gpus.doubts_emulation(offload.options())) return true;
    return offload.open() && decide(offload.options().rates).offload;
  }

  std::optional<cuda::Error> start(const Decision& decision) {
    const bool was_paid = ledger_.is_paid();
    ledger_.pay(decision);
    auto refusal = process_.start_gpus();
    if (!was_paid) config_ = &process_.config();  // It now has the rates that were tuned for this GPU.
    return refusal;
  }

  Offload offload_from(const GpuQueue::Place& place) const {
    OffloadOptions options = process_.gpus.options_for(operation_.routine(), settings(), cpu_);
    options.place = &place;
    return {process_, options, record_};
  }

  /// With no GPU or no libraries on the machine, a call was never meant for one.
  void stay_for(const cuda::Error& failure) {
    routing_.reason = failure.reason;
    if (is_absence(failure.reason)) routing_.was_meant_for_gpu = false;
    note_failure(process_, failure, record_);
  }

  Process& process_ = Process::get();
  Operation& operation_;
  Record& record_;
  Routing& routing_;
  const Config* config_ = &process_.config();
  StartLedger& ledger_;
  BlasModel cpu_;
};

void give_to_reports(Record& record) {
  Process& process = Process::get();
  if (process.tally != nullptr) {
    process.tally->add(record);
    if (process.records_calls()) process.tally->has_small_calls = true;
  }
  if (process.wants_verdict() && process.gpus.has_started()) {
    if (const cuda::DeviceInfo* gpu = process.gpus.first_device(process.config().of(record.routine)))
      record.gpu = {gpu->name.c_str(), process.gpus.model(gpu->id), process.gpus.visible_count()};
  }
  process.reports.for_each([&](Report& report) { report.add(record); });
  if (process.config().process.log_level == LogLevel::debug)
    process.log().write(LogLevel::debug, readable_call_row(record));
}

}  // namespace

Routing try_offload(Operation& operation, const std::optional<cpu::OuterCall>& outer,
                    Record& record) noexcept {
  const CallerState caller;
  const bool is_of_lapack = is_lapack(operation.routine().family);
  record.start = Clock::now();
  operation.describe(record);
  if (outer) record.inside = outer->routine;
  if (is_of_lapack && !outer) inner_totals = {};
  Routing routing{.inner_totals_before = inner_totals};
  try {
    Dispatch dispatch(operation, record, routing);
    dispatch.run(outer ? outer->rules : cpu::InnerCallRules{}, caller.rounds_to_nearest());
  } catch (const std::exception&) {
    // Nothing that has touched the result lets an exception out.
    routing.reason = cuda::current_failure().reason;
  }
  // A driver that could itself have been offloaded is one row, with the routines that it does on the CPU.
  const bool is_in_driver = is_of_lapack && outer && !is_only_timed(outer->routine.family);
  if (is_in_driver && routing.route == Route::cpu) routing.is_part_of_outer = true;
  return routing;
}

bool stop_clock(Record& record, const Routing& routing) noexcept {
  // This many flops take about a millisecond, beside which naming the call's line costs nothing.
  constexpr double many_flops = 1e8;
  const CallerState kept;
  if (routing.reason != Reason::invalid_arguments)
    record.seconds = Seconds(Clock::now() - record.start).count();
  const bool is_large = !is_slight(routing.reason) || record.flops >= many_flops;
  const Process* process = Process::existing();
  return is_large && !routing.is_part_of_outer && process != nullptr && process->wants_verdict();
}

void report_call(Record& record, const Routing& routing) noexcept {
  if (routing.is_part_of_outer) return;
  const CallerState kept;
  record.reason = routing.reason;
  record.route = routing.route;
  record.inner_seconds = inner_totals.seconds - routing.inner_totals_before.seconds;
  record.inner_flops = std::min(inner_totals.flops - routing.inner_totals_before.flops, record.flops);
  record.seconds -= record.inner_seconds;
  record.flops -= record.inner_flops;
  if_memory_allows([&] {
    if (!Process::get().records_calls() && is_slight(routing.reason)) return;
    if (record.inside)
      inner_totals = {inner_totals.seconds + record.seconds, inner_totals.flops + record.flops};
    give_to_reports(record);
  });
}

}  // namespace blasoff
