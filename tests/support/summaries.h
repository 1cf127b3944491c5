// Rows written for the purpose, and what `blasoff report` makes of them.
#pragma once

#include <nlohmann/json.hpp>

#include "sandbox.h"

namespace test {

using Json = nlohmann::json;

/// A dgemm that the model expects at 100 GFLOP/s on the CPU and 1000 on the GPU.
inline std::string call_row(int rank, int size, const std::string& route, double seconds,
                            const std::string& caller = "libx.so") {
  const double flops = 2.0 * size * size * size;
  return Json{{"type", "call"},
              {"pid", 7},
              {"rank", rank},
              {"routine", "dgemm"},
              {"m", size},
              {"n", size},
              {"k", size},
              {"route", route},
              {"reason", route == "cpu" ? "below_threshold" : "above_threshold"},
              {"seconds", seconds},
              {"flops", flops},
              {"threshold", 4000},
              {"bytes_to_device", route == "cpu" ? 0 : 100},
              {"bytes_to_host", 0},
              {"caller", caller},
              {"predicted_cpu_seconds", flops / 1e11},
              {"predicted_gpu_seconds", 0.001 + flops / 1e12}}
             .dump() +
         "\n";
}

inline std::string ending_after(double seconds, int rank = 0) {
  return Json{{"type", "summary"},
              {"pid", 7},
              {"rank", rank},
              {"elapsed_seconds", seconds},
              {"groups", Json::array()}}
             .dump() +
         "\n";
}

inline std::string verdict_in(const Json& result) {
  std::string text;
  for (const Json& sentence : result["verdict"]) text += sentence.get<std::string>() + "\n";
  return text;
}

inline Json summary(const Sandbox& sandbox, const Words& arguments) {
  Words words{command(), "report", "--format", "json"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return Json::parse(sandbox.succeed(words).out);
}

}  // namespace test
