// A LAPACK call as an operation.
#pragma once

#include "cpu/library.h"
#include "cpu/nesting.h"
#include "lapack/workspace.h"
#include "runtime/operation.h"

namespace blasoff {

class SolvedCall;

/// The caller's own LAPACK function, as one reference leads to it.
struct CpuLapack {
  void* function;
  const cpu::Library& library;
  const Spelling::Symbol& symbol;
};

class LapackOperation final : public Operation {
 public:
  /// It may ask the CPU's function about workspace, so it is made in the program's own state. `outer` is the
  /// LAPACK call that this one is made inside of, if any.
  LapackOperation(const lapack::Problem& problem, const CpuLapack& cpu,
                  const std::optional<cpu::OuterCall>& outer);

  Routine routine() const override { return problem_.routine; }
  void describe(Record& record) const override;
  NamedOperands operands() const override;
  BlasModel cpu_model() const override;
  Appraisal appraise(const Settings& settings, const Rates& rates) const override;
  std::optional<Reason> precheck() const override;
  bool offload(Offload& offload) override;
  /// Operands are taken to be the host's, as the caller's own LAPACK takes them.
  OperandPlaces locate(OperandLocator& /*locator*/) override { return {}; }
  void run_on_holder(Offload& /*offload*/, OperandLocator& /*locator*/) override {}

  /// For a call that is not done yet, in the program's own state. An xerbla may throw or longjmp through it.
  void run_on_cpu(const Routing& routing) const;

 private:
  bool has_unique_answer() const;
  bool conclude(const SolvedCall& work, Offload& offload);
  bool judge_device(const SolvedCall& work, Offload& offload) const;
  void call_cpu(cpu::InnerCallRules rules) const;
  bool keeps_cpus_signs() const noexcept;
  void normalise() const noexcept;

  const lapack::Problem& problem_;
  CpuLapack cpu_;
  std::optional<cpu::OuterCall> outer_;
  lapack::WorkspaceQuery query_;
  bool has_workspace_;
};

}  // namespace blasoff
