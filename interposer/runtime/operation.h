// What the runtime needs of anything that a program may ask for.
#pragma once

#include "memory/locator.h"
#include "plan/policy.h"
#include "report/operand_history.h"
#include "report/record.h"

namespace blasoff {

class Offload;

/// It needs no destructor, so that an xerbla may throw or longjmp past it.
class Operation {
 public:
  virtual Routine routine() const = 0;
  /// Fills in the routine, extents and flags.
  virtual void describe(Record& record) const = 0;
  virtual NamedOperands operands() const = 0;
  /// That of the CPU library which would otherwise do it.
  virtual BlasModel cpu_model() const = 0;
  virtual Appraisal appraise(const Settings& settings, const Rates& rates) const = 0;
  /// Finds where the operands live.
  virtual OperandPlaces locate(OperandLocator& locator) = 0;

  /// False if the result is untouched, and the CPU must now be given the call.
  virtual bool offload(Offload& offload) = 0;
  /// With an operand on a device. Throws if that fails.
  virtual void run_on_holder(Offload& offload, OperandLocator& locator) = 0;

 protected:
  ~Operation() = default;
};

}  // namespace blasoff
