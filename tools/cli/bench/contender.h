// Something to be timed, in a process of its own.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "../commands.h"
#include "../text.h"

namespace blasoff::tools {

struct Contender {
  std::string name;
  std::string kind;                      ///< What the worker is to do.
  std::function<void()> set_up = [] {};  ///< Sets the child's environment.
};

Contender blasoff_contender(const std::string& name,
                            const std::map<std::string, std::string>& variables = {});
/// blasoff with the settings in force, except for the report, which would slow small calls.
Contender automatic_contender(const std::string& name);
/// `settings` are lines of nvblas.conf.
Contender nvblas_contender(const std::string& name, const std::string& settings, bool emulates = false);

/// The worker's rows by case. A worker that fails leaves some out, and says why on stderr.
/// `keep` is given the rows so far, each time that one arrives.
Json measure(
    const Contender& contender, const BenchOptions& options,
    const std::function<void(const Json&)>& keep = [](const Json&) {});

}  // namespace blasoff::tools
