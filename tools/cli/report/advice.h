// What to set, given what a run's calls took.
#pragma once

#include <set>

#include "config/assignment.h"
#include "reader.h"

namespace blasoff::tools {

class Advice : public ReportListener {
 public:
  void add(const ReportedCall& call) override;
  void end(const ReportedProcess& /*process*/) override;

  struct Verdict {
    std::string comments;
    std::vector<Assignment> settings{};  ///< Each with its reason as its origin. The first saves most.
    double saving = 0;                   ///< By all of them, less the wait for CUDA to start.
  };
  Verdict verdict() const;
  /// TOML, with its reasons as comments.
  std::string text() const;
  /// The changes as flags for `blasoff run`. Empty if there is none.
  std::string sentence() const;

  /// One routine's calls of about one size.
  struct Bucket {
    double least_size = std::numeric_limits<double>::infinity();
    struct Side {
      double seconds = 0;
      double predicted_cpu_seconds = 0;
      double predicted_gpu_seconds = 0;
    } on_cpu, on_gpu, starting;  ///< The last ran on the GPU, but its time holds CUDA's start.
  };
  using Buckets = std::map<int, Bucket>;

 private:
  double cost_of_start(Routine routine) const;
  Verdict thresholds() const;

  std::array<Buckets, Routine::index_count> routines_;
  std::array<bool, Routine::index_count> had_mode_{};  ///< A mode overrode the threshold.
  std::array<std::int64_t, reason_count> failures_{};
  std::set<std::int64_t> with_large_calls_;  ///< The processes that have some, and have not ended.
  double processes_ = 0;                     ///< Those that had some.
  double held_back_seconds_ = 0;
  bool has_offloaded_lapack_ = false;
  double seconds_ = 0;
  double gpu_seconds_ = 0;
  double copying_seconds_ = 0;
  bool has_offloaded_ = false;
  bool is_simulated_ = false;
};

}  // namespace blasoff::tools
