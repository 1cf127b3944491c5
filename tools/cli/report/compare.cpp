#include "compare.h"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <map>

namespace blasoff::tools {

Json comparison_of(const Json& before, const Json& after) {
  std::map<std::string, Json> routines;
  for (const auto& [side, run] : {std::pair{std::string("before"), &before}, {"after", &after}}) {
    for (const Json& row : run->at("by_routine")) {
      const Json empty{{"name", row["name"]},
                       {"before_calls", 0},
                       {"after_calls", 0},
                       {"before_seconds", 0.0},
                       {"after_seconds", 0.0}};
      Json& both = routines.try_emplace(row["name"], empty).first->second;
      both[side + "_calls"] = row["calls"];
      both[side + "_seconds"] = row["seconds"];
    }
  }
  Json rows = Json::array();
  for (const auto& [name, row] : routines) rows.push_back(row);
  const auto ratio = [&](const char* key) {
    return after[key] > 0 ? before[key].get<double>() / after[key].get<double>() : 1;
  };
  const bool is_simulated = before["simulated"] || after["simulated"];
  std::vector verdict{
      fmt::format("The run took {:.3g} s before and {:.3g} s after, so it was {:.2f} times as fast.",
                  before["recorded_run_seconds"].get<double>(), after["recorded_run_seconds"].get<double>(),
                  ratio("recorded_run_seconds")),
      fmt::format("Its BLAS and LAPACK calls were {:.2f} times as fast.", ratio("seconds"))};
  if (is_simulated)
    verdict.insert(verdict.begin(), "SIMULATED: a run used cudasim, so these times say nothing of a GPU.");
  if (std::abs(ratio("flops") - 1) > 0.05 || before["processes"] != after["processes"])
    verdict.emplace_back(
        "The runs differ in their arithmetic or their number of processes, so they may not have done the "
        "same work.");
  return {{"verdict", verdict},
          {"simulated", is_simulated},
          {"run_speedup", ratio("recorded_run_seconds")},
          {"blas_speedup", ratio("seconds")},
          {"by_routine", rows},
          {"before", before},
          {"after", after}};
}

std::string comparison_text(const Json& comparison) {
  std::string text;
  for (const Json& sentence : comparison["verdict"]) text += sentence.get<std::string>() + "\n";
  text +=
      fmt::format("\nbefore: {}\nafter:  {}\n\n{:<16}{:>13}{:>13}{:>11}{:>11}{:>9}\n",
                  plain_text(comparison["before"]["files"][0]), plain_text(comparison["after"]["files"][0]),
                  "", "calls before", "calls after", "s before", "s after", "speed");
  const auto add = [&](const std::string& name, const Json& calls_before, const Json& calls_after,
                       double before, double after) {
    text += fmt::format("{:<16}{:>13}{:>13}{:>11.4f}{:>11.4f}{:>9}\n", name, calls_before.dump(),
                        calls_after.dump(), before, after,
                        before > 0 && after > 0 ? fmt::format("{:.2f}x", before / after) : "-");
  };
  for (const Json& row : comparison["by_routine"])
    add(row["name"], row["before_calls"], row["after_calls"], row["before_seconds"], row["after_seconds"]);
  const Json& before = comparison["before"];
  const Json& after = comparison["after"];
  add("all calls", before["calls"], after["calls"], before["seconds"], after["seconds"]);
  for (const auto& [side, run] : {std::pair{"Before", &before}, {"After", &after}}) {
    text += fmt::format("\n{}:", side);
    for (const Json& row : run->at("by_reason"))
      text += fmt::format(" {} {} ({:.3g} s)", row["calls"].dump(), plain_text(row["name"]),
                          row["seconds"].get<double>());
  }
  return text + "\n";
}

}  // namespace blasoff::tools
