#include "runtime/lapack_operation.h"

#include "lapack/row.h"
#include "runtime/lapack_offload.h"
#include "system/caller_state.h"

namespace blasoff {

using lapack::Parameter;

LapackOperation::LapackOperation(const lapack::Problem& problem, const CpuLapack& cpu)
    : problem_(problem),
      cpu_(cpu),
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
  return is_only_timed(problem_.routine.family) || offloaded_row_of(problem_).has_unique_answer(problem_);
}

BlasModel LapackOperation::cpu_model() const {
  BlasModel model = cpu_.library.vendor().current_model();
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
  appraisal.valid = offloaded_row_of(problem_).may_do_with_less_workspace(problem_);
  return appraisal;
}

std::optional<Reason> LapackOperation::precheck() const {
  return offloaded_row_of(problem_).precheck(problem_);
}

bool LapackOperation::offload(Offload& offload) {
  if (!offload_lapack(problem_, cpu_, true, offload)) return false;
  answer_workspace_query();
  return true;
}

void LapackOperation::answer_workspace_query() {
  if (problem_.info() != 0) return;
  CallerState* const state = CallerState::hand_over();
  query_.answer();
  CallerState::take_back(state);
}

bool LapackOperation::has_inputs_that_keep_cpus_signs() const noexcept { return keeps_cpus_signs(problem_); }

void LapackOperation::normalise_result() const noexcept { normalise_cpus_result(problem_); }

void LapackOperation::run_on_cpu(const Routing& routing) const {
  const bool follows_sign_rule =
      routing.was_meant_for_gpu && !has_unique_answer() && !has_inputs_that_keep_cpus_signs();
  cpu::InnerCallRules rules{.by_cost_model = has_unique_answer() || follows_sign_rule};
  // A call inside one that waits for CUDA's start would count the same time again.
  if (routing.is_held_back) rules = {.lapack = false, .by_cost_model = false};
  if (kind_of(routing.reason) == ReasonKind::data) rules = no_inner_offloads;
  cpu_.enter(problem_.routine, rules, [&] { call_original(); });
  if (follows_sign_rule && problem_.info() == 0) normalise_result();
}

}  // namespace blasoff
