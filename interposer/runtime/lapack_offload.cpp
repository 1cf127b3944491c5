#include "runtime/lapack_offload.h"

#include "execute/recipe_runner.h"
#include "execute/solved_call.h"
#include "lapack/row.h"
#include "plan/policy.h"
#include "runtime/closing_steps.h"
#include "system/caller_state.h"

namespace blasoff {
namespace {

using lapack::Method;
using lapack::Parameter;

/// Whether the call was too large for the device, the host or this cuSOLVER, before any work began.
bool was_too_large(const Outcome& outcome) {
  if (!outcome.failure || !outcome.devices.empty()) return false;
  return outcome.failure->reason == Reason::out_of_memory || outcome.failure->reason == Reason::library_limit;
}

class LapackOffload {
 public:
  LapackOffload(const lapack::Problem& problem, const CpuLapack& cpu, bool has_cpus_workspace,
                Offload& offload)
      : problem_(problem), cpu_(cpu), has_cpus_workspace_(has_cpus_workspace), offload_(offload) {}

  bool run() const {
    if (predict(problem_, settings(), rates()).method == Method::tiled && may_tile()) return run_tiled();
    SolvedCall quick(problem_);
    const Outcome outcome = offload_.attempt(quick);
    if (was_too_large(outcome) && pays_with(Method::tiled) && may_tile()) return run_tiled();
    if (!offload_.conclude(quick, outcome)) return false;
    if (!quick.may_try_careful_method() || !pays_with(Method::careful)) return conclude(quick);
    SolvedCall careful = quick.carefully();
    return offload_.run(careful) && conclude(careful);
  }

 private:
  const Settings& settings() const { return offload_.options().settings; }
  const Rates& rates() const { return offload_.options().rates; }
  bool pays_with(Method method) const { return decide(problem_, settings(), rates(), method).offload; }
  bool may_tile() const {
    return settings().plan != LapackPlan::whole && has_block_routines(cpu_, problem_.precision());
  }

  bool run_tiled() const {
    lapack::RecipeOptions options = recipe_options(Method::tiled, settings());
    const std::int64_t scratch_bytes = lapack::Recipe(problem_, options).host_bytes();
    const HostMemoryClaim claim(scratch_bytes);
    const UntouchedMemory scratch = allocate_untouched(scratch_bytes);
    options.host_memory = scratch.get();
    const lapack::Recipe recipe(problem_, options);
    if (!offload_.open() || !take_closing_steps(problem_, recipe, cpu_, offload_)) return false;
    // Each step may have been too small for the GPU.
    if (offload_.route() == Route::cpu && !offload_.setback()) offload_.decline(Reason::cpu_faster);
    return true;
  }

  bool conclude(const SolvedCall& work) const {
    if (const std::optional<Reason> refusal = work.refusal()) {
      offload_.decline(*refusal);
      // The quick method is known to fail on some data, so that says nothing against the device.
      const bool is_suspect = settings().verify && work.residual() > 1 && !work.may_try_careful_method();
      return is_suspect && has_cpus_workspace_ && judge_device(work);
    }
    if (!work.recipe().closing_steps().empty()) return close(work);
    problem_.set_integer(Parameter::info, 0, 0);
    return true;
  }

  bool close(const SolvedCall& work) const {
    const SavedInputs* saved = work.saved_inputs();
    // gelsy reads its pivots as well as writing them.
    std::vector<std::int64_t> pivots;
    if_memory_allows([&] {
      if (saved != nullptr && problem_.arguments.has(Parameter::ipiv)) pivots.resize(problem_.n);
    });
    for (std::int64_t i = 0; i < std::ssize(pivots); ++i) pivots[i] = problem_.integer(Parameter::ipiv, i);

    take_closing_steps(problem_, work.recipe(), cpu_, offload_);
    if (problem_.info() != 0) return true;
    double residual = 0;
    if_memory_allows([&] {
      offloaded_row_of(problem_).normalise(problem_, offload_.column_loop());
      if (saved != nullptr)
        residual = offloaded_row_of(problem_).residual(saved->as_before(problem_), problem_);
    });
    if (saved == nullptr || residual <= 1) return true;
    saved->restore();
    for (std::int64_t i = 0; i < std::ssize(pivots); ++i) problem_.set_integer(Parameter::ipiv, i, pivots[i]);
    offload_.decline(Reason::inaccurate);
    return false;
  }

  /// The device is retired only if the CPU's result passes the check that the device's failed, and by far. It
  /// gives true if the CPU has done the call.
  bool judge_device(const SolvedCall& work) const {
    constexpr double damning_residual = 8;
    if (work.residual() < damning_residual) return false;
    std::optional<SavedInputs> inputs;
    if_memory_allows([&] { inputs.emplace(std::array{problem_.a, problem_.b}).copy_now(); });
    if (!inputs) return false;

    CallerState* const state = CallerState::hand_over();
    cpu_.enter(problem_.routine, no_inner_offloads, [&] { problem_.arguments.pass_to(cpu_.function); });
    CallerState::take_back(state);
    if (problem_.info() != 0) return true;
    normalise_cpus_result(problem_);
    if_memory_allows([&] {
      if (offloaded_row_of(problem_).residual(inputs->as_before(problem_), problem_) <= 1)
        offload_.retire(work.device(), {Reason::verify_failed, "a result does not match its inputs", true});
    });
    return true;
  }

  const lapack::Problem& problem_;
  const CpuLapack& cpu_;
  bool has_cpus_workspace_;
  Offload& offload_;
};

}  // namespace

bool offload_lapack(const lapack::Problem& problem, const CpuLapack& cpu, bool has_cpus_workspace,
                    Offload& offload) {
  return LapackOffload(problem, cpu, has_cpus_workspace, offload).run();
}

void normalise_cpus_result(const lapack::Problem& problem) noexcept {
  const CallerState kept;
  if_memory_allows([&] { offloaded_row_of(problem).normalise(problem, lapack::on_this_thread); });
}

bool keeps_cpus_signs(const lapack::Problem& problem) noexcept {
  const CallerState kept;
  bool is_refused = false;
  if_memory_allows([&] { is_refused = fits_any_device(problem) && would_refuse_inputs(problem); });
  return is_refused;
}

}  // namespace blasoff
