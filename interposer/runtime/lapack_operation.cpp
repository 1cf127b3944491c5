#include "runtime/lapack_operation.h"

#include "execute/recipe_runner.h"
#include "execute/solved_call.h"
#include "lapack/row.h"
#include "runtime/offload.h"
#include "system/caller_state.h"

namespace blasoff {
namespace {

using lapack::Parameter;

constexpr cpu::InnerCallRules no_inner_offloads{false, false, false};

const lapack::OffloadedRow& row_for(const lapack::Problem& problem) {
  return lapack::offloaded_row_of(problem.routine.family);
}

}  // namespace

LapackOperation::LapackOperation(const lapack::Problem& problem, const CpuLapack& cpu,
                                 const std::optional<cpu::OuterCall>& outer)
    : problem_(problem),
      cpu_(cpu),
      outer_(outer),
      query_(problem, cpu.function),
      has_workspace_(is_only_timed(problem.routine.family) || !problem.is_valid() || query_.suffices()) {}

void LapackOperation::describe(Record& record) const {
  record.routine = problem_.routine;
  record.extents = problem_.extents();
  record.flags = problem_.flags;
  record.nrhs = problem_.nrhs;
}

NamedOperands LapackOperation::operands() const {
  return {{{'A', problem_.a, true},
           {problem_.arguments.has(Parameter::c) ? 'C' : 'B', problem_.b, true},
           {'U', problem_.u, false},
           {'V', problem_.vt, false}}};
}

bool LapackOperation::has_unique_answer() const {
  return is_only_timed(problem_.routine.family) || row_for(problem_).has_unique_answer(problem_);
}

BlasModel LapackOperation::cpu_model() const {
  BlasModel model = cpu_.library.make().current_model();
  // A LAPACK whose BLAS cannot be seen still has one.
  if (model.kernels == BlasModel::Kernels::none) model = {};
  // The program may change its BLAS's threads at any time, and such a call's route must not follow.
  if (!has_unique_answer()) model.threads = 0;
  return model;
}

Appraisal LapackOperation::appraise(const Settings& settings, const Rates& rates) const {
  Appraisal appraisal;
  appraisal.add(problem_, settings, rates);
  if (has_workspace_ || appraisal.volume == 0) return appraisal;
  appraisal.obstacle = Reason::short_workspace;
  appraisal.valid = row_for(problem_).may_do_with_less_workspace(problem_);
  return appraisal;
}

std::optional<Reason> LapackOperation::precheck() const { return row_for(problem_).precheck(problem_); }

bool LapackOperation::offload(Offload& offload) {
  SolvedCall quick(problem_);
  if (!offload.run(quick)) return false;
  const OffloadOptions& options = offload.options();
  const bool tries_again = quick.may_try_careful_method() &&
                           decide(problem_, options.settings, options.rates, lapack::Method::careful).offload;
  if (!tries_again) return conclude(quick, offload);
  SolvedCall careful = quick.carefully();
  return offload.run(careful) && conclude(careful, offload);
}

bool LapackOperation::conclude(const SolvedCall& work, Offload& offload) {
  if (const std::optional<Reason> refusal = work.refusal()) {
    offload.decline(*refusal);
    // The quick method is known to fail on some data, so that says nothing against the device.
    const bool is_suspect =
        offload.options().settings.verify && work.residual() > 1 && !work.may_try_careful_method();
    return is_suspect && judge_device(work, offload);
  }
  CallerState* const state = CallerState::hand_over();
  query_.answer();
  CallerState::take_back(state);
  problem_.set_integer(Parameter::info, 0, 0);
  return true;
}

// The device is retired only if the CPU's result passes the check that the device's failed, and by far.
bool LapackOperation::judge_device(const SolvedCall& work, Offload& offload) const {
  constexpr double damning_residual = 8;
  if (work.residual() < damning_residual) return false;
  std::optional<SavedInputs> inputs;
  if_memory_allows([&] { inputs.emplace(std::array{problem_.a, problem_.b}).copy_now(); });
  if (!inputs) return false;

  CallerState* const state = CallerState::hand_over();
  call_cpu(no_inner_offloads);
  CallerState::take_back(state);
  if (problem_.integer(Parameter::info) != 0) return true;
  normalise();
  if_memory_allows([&] {
    if (row_for(problem_).residual(inputs->as_before(problem_), problem_) <= 1)
      offload.retire(work.device(), {Reason::verify_failed, "a result does not match its inputs", true});
  });
  return true;
}

void LapackOperation::call_cpu(cpu::InnerCallRules rules) const {
  // Rows name the outermost routine, which is the one that the program called.
  const Routine routine = outer_ ? outer_->routine : problem_.routine;
  const cpu::OuterCall earlier =
      cpu::enter_lapack(routine, cpu_.symbol, outer_ ? rules & outer_->rules : rules);
  problem_.arguments.pass_to(cpu_.function);
  cpu::leave_lapack(earlier);
}

// Inputs that the GPU always refuses get the CPU's own answer, bit for bit. That must hold too when the
// device has failed before it could look at them.
bool LapackOperation::keeps_cpus_signs() const noexcept {
  const CallerState kept;
  bool is_refused = false;
  if_memory_allows([&] { is_refused = fits_any_device(problem_) && would_refuse_inputs(problem_); });
  return is_refused;
}

void LapackOperation::normalise() const noexcept {
  const CallerState kept;
  if_memory_allows([&] { row_for(problem_).normalise(problem_, lapack::on_this_thread); });
}

void LapackOperation::run_on_cpu(const Routing& routing) const {
  const bool follows_sign_rule = routing.was_meant_for_gpu && !has_unique_answer() && !keeps_cpus_signs();
  // A call inside one that has not earned the start of CUDA would count the same saving again.
  cpu::InnerCallRules rules{.lapack = !routing.is_held_back,
                            .by_cost_model = has_unique_answer() || follows_sign_rule};
  if (kind_of(routing.reason) == ReasonKind::data) rules = no_inner_offloads;
  call_cpu(rules);
  if (follows_sign_rule && problem_.integer(Parameter::info) == 0) normalise();
}

}  // namespace blasoff
