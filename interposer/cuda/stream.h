// A stream whose progress is counted in tickets, over a ring of reused events.
#pragma once

#include "cuda/driver.h"

namespace blasoff::cuda {

class Stream {
 public:
  Stream() = default;
  explicit Stream(CUstream_flags flags) : flags_(flags) {}

  /// Created at first use, so that a lane costs nothing until a call needs it.
  CUstream get(const Driver& driver);

  bool has_room(const Driver& driver);
  /// Records the next event on `stream`.
  Ticket mark(const Driver& driver, CUstream stream);
  bool reached(const Driver& driver, Ticket ticket);
  void wait(const Driver& driver, Lane lane_of_other, const Stream& other, Ticket ticket);
  void drain(const Driver& driver);
  bool is_idle(const Driver& driver);
  /// The last ticket that has been reached.
  Ticket progress(const Driver& driver);

 private:
  static constexpr std::size_t event_count = 128;

  CUstream_flags flags_ = CU_STREAM_NON_BLOCKING;
  CUstream stream_ = nullptr;
  std::array<CUevent, event_count> events_{};
  Ticket marked_ = 0;
  Ticket reached_ = 0;
  std::array<Ticket, lane_count> waited_{};
};

/// Events that note the time, which ordinary ones are spared.
class Stamps {
 public:
  Stamp record(const Driver& driver, CUstream stream);
  double seconds_between(const Driver& driver, Stamp start, Stamp end) const;
  void forget() { used_ = 0; }

 private:
  std::vector<CUevent> events_;
  std::size_t used_ = 0;
};

}  // namespace blasoff::cuda
