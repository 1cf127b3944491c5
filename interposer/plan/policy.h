// Where a call should run.
#pragma once

#include "base/reason.h"
#include "plan/lapack_cost.h"

namespace blasoff {

/// What a decision rests on. The groups of a batch add up, and so are judged as a whole.
struct Appraisal {
  bool valid = true;
  std::optional<Reason> obstacle;  ///< What keeps it on the CPU, however large it is.
  double volume = 0;               ///< This and the rest count only valid calls with arithmetic to do.
  double flops = 0;
  double cpu_seconds = 0;
  double offloaded_seconds = 0;
  Math math = Math::native;  ///< `emulated` if any group is.
  bool has_unique_answer = true;

  void add(const Call& call, const Settings& settings, const Rates& rates);
  /// Without a method, the model chooses one.
  void add(const lapack::Problem& problem, const Settings& settings, const Rates& rates,
           std::optional<lapack::Method> method = std::nullopt);
};

struct Decision {
  bool offload;
  Reason reason;
  double cpu_seconds = 0;  ///< This and the next are predictions.
  double offloaded_seconds = 0;
  bool needs_solver = false;
  Math math = Math::native;
  /// The answer is not unique, so the route must not depend on what the process did before, or on other
  /// threads.
  bool has_fixed_route = false;

  double saving() const { return cpu_seconds - offloaded_seconds; }
};

/// How many times as long the CPU must be predicted to take, for a call to be offloaded. It covers the usual
/// error of the predictions, which is small only where both sides have been measured.
double margin_toward_cpu(Routine routine, const Settings& settings);

Decision decide(Routine routine, const Appraisal& appraisal, const Settings& settings, const Rates& rates);
Decision decide(const Call& call, const Settings& settings, const Rates& rates);
Decision decide(const lapack::Problem& problem, const Settings& settings, const Rates& rates,
                std::optional<lapack::Method> method = std::nullopt);

/// For a prediction, which cannot ask cuSOLVER whether it takes the call within the budget.
Decision decide_within_budget(const lapack::Problem& problem, const Settings& settings, const Rates& rates);

/// A call with a fixed route starts CUDA at once, and so is offloaded only if it saves this much.
inline constexpr double least_saving_for_fixed_route = 0.1;

/// Whether a call that would be offloaded should go to the CPU, since other threads have queued this much
/// work. `refusals` counts the calls in a row that its own thread has lost in that way.
bool is_crowded_out(const Decision& decision, const Settings& settings, double queued_seconds, int refusals);

/// `decide` keeps every call whose volume is below this on the CPU, whatever its shape or device.
double least_offloaded_volume(Routine routine, const Settings& settings, const Rates& rates);

}  // namespace blasoff
