// A LAPACK call as an operation.
#pragma once

#include "cpu/library.h"
#include "lapack/workspace.h"
#include "runtime/operation.h"

namespace blasoff {

class LapackOperation final : public Operation {
 public:
  /// It may ask `function` about workspace, so it is made in the program's own state.
  LapackOperation(const lapack::Problem& problem, void* function, const cpu::Library& library);

  Routine routine() const override { return problem_.routine; }
  void describe(Record& record) const override;
  NamedOperands operands() const override;
  BlasModel cpu_model() const override;
  Appraisal appraise(const Settings& settings, const Rates& rates) const override;
  bool offload(Offload& offload) override;
  /// Operands are taken to be the host's, as the caller's own LAPACK takes them.
  OperandPlaces locate(OperandLocator& /*locator*/) override { return {}; }
  void run_on_holder(Offload& /*offload*/, OperandLocator& /*locator*/) override {}

  /// After an offload, writes what LAPACK leaves in `info` and in its workspaces.
  void finish();

 private:
  std::optional<Reason> flaw_in_factors() const;

  const lapack::Problem& problem_;
  const cpu::Library& library_;
  lapack::WorkspaceQuery query_;
  bool has_workspace_;
};

}  // namespace blasoff
