#include "runtime/closing_steps.h"

#include "execute/tiled_call.h"
#include "execute/tiled_factorisation.h"
#include "plan/policy.h"
#include "system/caller_state.h"

namespace blasoff {
namespace {

void* find_routine(const CpuLapack& cpu, Precision precision, std::string_view family) {
  std::array<char, 12> name{precision_letters[static_cast<std::size_t>(precision)]};
  family.copy(&name[1], name.size() - 2);
  return cpu.library.find(name.data());
}

class ClosingSteps final : public lapack::CpuLapackCalls {
 public:
  ClosingSteps(const lapack::Problem& problem, const CpuLapack& cpu, Offload& offload)
      : problem_(problem), cpu_(cpu), offload_(offload), loop_(offload.column_loop()) {}

  bool take(const lapack::ClosingStep& step) const {
    if (const auto* kind = std::get_if<lapack::Factorisation>(&step)) return factor(*kind);
    if (const auto* level_3 = std::get_if<Call>(&step)) {
      run_where_quicker(*level_3);
    } else {
      std::get<lapack::CpuStep>(step).run(*this);
    }
    return true;
  }

  void call_own(const lapack::Arguments& arguments) const override { pass(arguments, cpu_.function); }
  void call(std::string_view family, std::initializer_list<const void*> addresses) const override {
    pass(lapack::Arguments(addresses), find_routine(cpu_, problem_.precision(), family));
  }
  void call(const Call& call) const override {
    cpu_.enter(problem_.routine, no_inner_offloads, [&] { cpu_.library.run(call); });
  }
  const lapack::ColumnLoop& loop() const override { return loop_; }

 private:
  void pass(const lapack::Arguments& arguments, void* function) const {
    CallerState* const state = CallerState::hand_over();
    cpu_.enter(problem_.routine, no_inner_offloads, [&] { arguments.pass_to(function); });
    CallerState::take_back(state);
  }

  bool factor(lapack::Factorisation kind) const {
    TiledFactorisation work(kind, problem_);
    if (!offload_.run(work)) return false;
    const std::optional<Reason> reason = offload_.setback() ? std::nullopt : work.reason_to_stop();
    if (reason) offload_.decline(*reason);
    if (!work.has_touched_matrix()) return false;
    problem_.set_integer(lapack::Parameter::info, 0, work.finish(*this));
    return true;
  }

  /// After any setback, the rest stays on the CPU.
  void run_where_quicker(const Call& level_3) const {
    const OffloadOptions& options = offload_.options();
    TiledCall work(level_3, cpu_.library);
    const bool is_offloaded = !offload_.setback() && decide(level_3, options.settings, options.rates).offload;
    if (!is_offloaded || !offload_.run(work)) call(level_3);
  }

  const lapack::Problem& problem_;
  const CpuLapack& cpu_;
  Offload& offload_;
  lapack::ColumnLoop loop_;
};

}  // namespace

bool has_block_routines(const CpuLapack& cpu, Precision precision) {
  return std::ranges::all_of(std::array{"getrf", "potrf", "trtri", "lauum", "gemm"}, [&](const char* family) {
    return find_routine(cpu, precision, family) != nullptr;
  });
}

bool take_closing_steps(const lapack::Problem& problem, const lapack::Recipe& recipe, const CpuLapack& cpu,
                        Offload& offload) {
  const ClosingSteps steps(problem, cpu, offload);
  problem.set_integer(lapack::Parameter::info, 0, 0);
  for (const lapack::ClosingStep& step : recipe.closing_steps()) {
    if (!steps.take(step)) return false;
    if (problem.info() != 0) break;
  }
  return true;
}

}  // namespace blasoff
