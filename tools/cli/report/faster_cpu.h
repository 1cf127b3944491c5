// What a call would take on a better CPU library than the one that it had. That gain costs nothing.
#pragma once

#include <map>

#include "../verdict.h"
#include "plan/rates.h"
#include "reader.h"

namespace blasoff::tools {

class FasterCpu {
 public:
  /// The call as a current OpenBLAS would have done it, or nothing if that is no faster. `cpu_seconds` is
  /// what its own library takes.
  std::optional<ReportedCall> improved(const ReportedCall& call, double cpu_seconds);

  /// For the library that has lost most time, with no speed-up filled in.
  std::optional<RunFacts::FasterCpu> suggestion() const;

 private:
  double modelled_seconds(const ReportedCall& call, const BlasModel& blas);

  struct Loss {
    double seconds = 0;
    ReportedLibrary library{};
    int vector_bits = 0;  ///< Of the processor.
  };
  std::map<std::string, Loss> losses_;  ///< By the library's make.
  std::map<std::array<std::int64_t, 4>, Rates> rates_;
};

}  // namespace blasoff::tools
