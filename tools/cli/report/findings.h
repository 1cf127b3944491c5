// All that is learnt from a report's rows. `blasoff report` and `blasoff run` both get their verdict here.
#pragma once

#include "advice.h"
#include "analysis.h"
#include "what_if.h"

namespace blasoff::tools {

class Findings : public ReportListener {
 public:
  explicit Findings(const ReportOptions& options) : analysis(options.top), what_if(scenario_for(options)) {}

  void add(const ReportedCall& call) override;
  void add_level_2(const ReportedProcess& process, std::string_view routine, const Totals& totals) override;
  void add_run(double start_time, double seconds) override { what_if.add_run(start_time, seconds); }
  void end(const ReportedProcess& process) override;

  bool is_empty() const { return analysis.is_empty(); }
  /// As `--format json` prints it. To be called once, after the last row.
  Json result(bool has_small_calls = true);
  bool needs_run_row() const { return what_if.outlasts_processes(); }

  Analysis analysis;
  Advice advice;
  WhatIf what_if;
};

}  // namespace blasoff::tools
