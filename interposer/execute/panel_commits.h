// The finished panels of a tiled factorisation, which reach the program's memory in their order.
//
// A panel's old numbers are saved before its result is downloaded, and put back unless the result passes its
// checks. So the program's memory always ends as some finished panels and then the rest as it came, from
// which the CPU can go on.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "lapack/factorisation.h"
#include "staging/copy.h"
#include "system/host_memory.h"

namespace blasoff {

/// All the devices of a call share one object. Only the device that has a panel calls the functions for that
/// panel.
class PanelCommits {
 public:
  /// Throws `std::bad_alloc` if the job has too little memory to spare.
  PanelCommits(const lapack::Panels& panels, bool verifies);

  /// The number of panels that are final in the program's memory.
  std::int64_t count() const { return count_; }

  /// Two panels are saved at a time, so that a panel can be saved while the previous panel is downloaded.
  bool may_save(std::int64_t panel) const { return panel < count_ + std::ssize(buffers_); }
  Copy copy_to_save(std::int64_t panel) const;
  /// The next panel, which has been saved, is about to be overwritten.
  void begin() { is_overwritten_ = true; }
  void note_landed_columns(std::int64_t columns) { landed_ = count_ * columns_per_panel() + columns; }
  /// How many of a panel's first columns have been downloaded, for any device to read. They have not been
  /// checked yet.
  std::int64_t landed_columns(std::int64_t panel) const {
    return std::max<std::int64_t>(0, landed_ - panel * columns_per_panel());
  }
  /// Checks the panel that has been downloaded, and commits it. If it fails, the factorisation stops.
  void conclude(std::span<const int> integers, const Scan& scan);

  void stop() { is_stopped_ = true; }
  /// Stops the factorisation, because the next panel's data does not suit the GPU.
  void refuse(Reason reason);
  bool is_stopped() const { return is_stopped_; }

  // These are for when every device has ended.

  void restore_unfinished_panel() const;
  std::optional<Reason> refusal() const { return refusal_; }

 private:
  std::int64_t columns_per_panel() const { return panels_.problem().n; }
  std::optional<Reason> flaw_in(std::int64_t panel, std::span<const int> integers, const Scan& scan) const;

  const lapack::Panels& panels_;
  bool verifies_;
  HostMemoryClaim claim_;
  std::array<UntouchedMemory, 2> buffers_;
  std::atomic<std::int64_t> count_ = 0;
  /// The columns downloaded so far. The count runs on through the panels, as if each panel had as many
  /// columns as the matrix.
  std::atomic<std::int64_t> landed_ = 0;
  std::atomic<bool> is_stopped_ = false;
  // These belong to the device that has the next panel.
  bool is_overwritten_ = false;
  std::optional<Reason> refusal_;
};

}  // namespace blasoff
