#include "findings.h"

namespace blasoff::tools {
namespace {

Json cards_of(const RunFacts& facts) {
  Json cards = Json::array();
  for (const RunFacts::Card& card : facts.cards) {
    Json row{{"name", card.name},
             {"title", card.title},
             {"speedup", card.speedup},
             {"long_run_speedup", card.long_run_speedup}};
    if (facts.faster_cpu) row["speedup_over_faster_cpu_blas"] = card.speedup_over_faster_cpu;
    cards.push_back(row);
  }
  return cards;
}

Json faster_cpu_of(const RunFacts& facts) {
  if (!facts.faster_cpu) return nullptr;
  const auto& [library, instead_of, how, speedup] = *facts.faster_cpu;
  return {{"library", library}, {"speedup", speedup}, {"instead_of", instead_of}, {"how", how}};
}

}  // namespace

void Findings::add(const ReportedCall& call) {
  analysis.add(call);
  advice.add(call);
  what_if.add(call);
}

void Findings::add_level_2(const ReportedProcess& process, std::string_view routine, const Totals& totals) {
  analysis.add_level_2(process, routine, totals);
  what_if.add_level_2(process, routine, totals);
}

void Findings::end(const ReportedProcess& process) {
  analysis.end(process);
  advice.end(process);
  what_if.end(process);
}

Json Findings::result(bool has_small_calls) {
  what_if.finish();
  RunFacts facts;
  facts.has_small_calls = has_small_calls;
  analysis.describe(facts);
  what_if.describe(facts);
  facts.advice = advice.sentence();

  Json result = analysis.result();
  result["run_seconds"] = facts.run_seconds;
  result["recorded_run_seconds"] = what_if.recorded_run_seconds();
  result["blas_share"] = facts.share_of(facts.covered_seconds);
  result["offloadable_share"] = facts.share_of(facts.offloadable_seconds);
  result["machine_was_busy"] = facts.was_busy();
  result["cards"] = cards_of(facts);
  result["faster_cpu_blas"] = faster_cpu_of(facts);
  result["advice"] = advice.text();
  result["verdict"] = is_empty() ? why_no_call_was_seen() : verdict_on(facts);
  return result;
}

}  // namespace blasoff::tools
