#include "memory/lender.h"

#include <algorithm>
#include <utility>

namespace blasoff {
namespace {

/// Each has up to five cuBLAS handles, whose workspaces lie outside the budget.
constexpr std::size_t most_leases = 16;
/// Room for the largest rings, and for a short call's beside them.
constexpr std::int64_t pinned_budget = 448 << 20;

}  // namespace

Lease::Lease(Lender& lender, const MemoryNeed& need, const std::function<void()>& check)
    : lender_(lender), workspace_bytes_(need.workspace_bytes), upload_bytes_(need.upload_bytes) {
  lender_.lend(*this, need, check);
}

Lease::~Lease() { lender_.take_back(*this); }

Lender::Lender(std::unique_ptr<cuda::Context> context, const DeviceBudget& budget)
    : context_(std::move(context)),
      budget_(budget),
      device_(*context_, Location::device),
      pinned_(*context_, Location::pinned) {}

void Lender::close(const cuda::Error& cause) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  cause_ = cause;
  cause_->reason = Reason::device_retired;
  is_closed_ = true;
  announce_change();
}

void Lender::throw_if_closed() const {
  if (is_closed_ && cause_) throw cuda::Error(*cause_);
}

void Lender::announce_change() {
  ++changes_;
  if (!waiting_.empty()) wake_all(changes_);
}

// Later calls pass the first in line only while it must wait for an earlier one anyway, so it is never
// starved.
bool Lender::is_turn_of(const Lease& lease) const {
  const std::uint64_t first = waiting_.front();
  return lent_.size() < most_leases && (lease.number_ == first || (!lent_.empty() && lent_.front() < first));
}

std::int64_t Lender::spare_device_bytes(std::int64_t reusable) const {
  const cuda::Context::Current current(*context_);
  const std::int64_t available = reusable + context_->free_device_bytes();
  // cuBLAS takes memory for its workspaces, and for each kernel as it is first used.
  return available - std::min(available / 4, 1L << 30);
}

std::int64_t Lender::units_when_alone(const MemoryNeed& need) {
  if (pinned_.largest_gap() < need.pinned_bytes()) pinned_.clear();
  const std::int64_t held = need.units_in(device_.largest_gap());
  if (held >= need.wanted_units) return need.wanted_units;
  const std::int64_t units =
      std::min(need.wanted_units, std::max(held, need.units_in(spare_device_bytes(device_.held_bytes()))));
  if (units < need.least_units) throw cuda::Error(Reason::out_of_memory, "the device's memory is full");
  if (units > held) device_.clear();
  return units;
}

/// Negative if the call must wait.
std::int64_t Lender::units_beside_others(const MemoryNeed& need) const {
  if (need.pinned_bytes() > std::max(pinned_.largest_gap(), pinned_budget - pinned_.held_bytes())) return -1;
  std::int64_t bytes = device_.largest_gap();
  if (const std::int64_t room = budget_.bytes - device_.held_bytes();
      bytes < need.device_bytes(need.wanted_units) && room > bytes)
    bytes = std::max(bytes, std::min(room, spare_device_bytes(0)));
  // With much less than it wants, a call would lose more by uploading tiles again than by waiting.
  const std::int64_t units = std::min(need.wanted_units, need.units_in(bytes));
  return units >= std::min(need.wanted_units, std::max(need.wanted_units / 4, 3 * need.least_units)) ? units
                                                                                                     : -1;
}

Lease::Kit& Lender::idle_kit() {
  const auto idle = std::ranges::find_if(kits_, [](const auto& kit) { return !kit->is_lent; });
  if (idle != kits_.end()) return **idle;
  auto kit = std::make_unique<Lease::Kit>();
  kit->lanes = context_->make_lanes();
  return *kits_.emplace_back(std::move(kit));
}

bool Lender::try_to_lend(Lease& lease, const MemoryNeed& need) {
  const std::int64_t units = lent_.empty() ? units_when_alone(need) : units_beside_others(need);
  if (units < 0) return false;
  lease.kit_ = &idle_kit();
  lent_.reserve(lent_.size() + 1);
  try {
    lease.device_ = device_.take(need.device_bytes(units));
    lease.pinned_ = pinned_.take(need.pinned_bytes());
  } catch (...) {
    device_.give_back(std::exchange(lease.device_, {}));
    // To make do with less would change the result's bits, which other calls must not.
    if (lent_.empty() || cuda::current_failure().reason != Reason::out_of_memory) throw;
    return false;
  }
  lease.kit_->is_lent = true;
  lent_.insert(std::ranges::upper_bound(lent_, lease.number_), lease.number_);
  return true;
}

void Lender::lend(Lease& lease, const MemoryNeed& need, const std::function<void()>& check) {
  const bool needs_no_turn = need.device_bytes(need.wanted_units) == 0 && need.pinned_bytes() == 0;
  std::unique_lock lock(mutex_);
  waiting_.push_back(lease.number_ = ++arrivals_);
  const auto leave_line = [&] {
    std::erase(waiting_, lease.number_);
    announce_change();
  };
  try {
    for (throw_if_closed(); !((needs_no_turn || is_turn_of(lease)) && try_to_lend(lease, need));
         throw_if_closed()) {
      for (const std::uint32_t seen = changes_; changes_ == seen; check()) {
        lock.unlock();
        sleep_while(changes_, seen, std::chrono::milliseconds(5));
        lock.lock();
      }
    }
  } catch (...) {
    leave_line();
    throw;
  }
  leave_line();
}

void Lender::take_back(Lease& lease) noexcept {
  const std::lock_guard lock(mutex_);
  device_.give_back(lease.device_);
  pinned_.give_back(lease.pinned_);
  lease.kit_->is_lent = false;
  std::erase(lent_, lease.number_);
  announce_change();
  try {
    if (lent_.empty() && waiting_.empty() && !is_closed_ && device_.held_bytes() > budget_.kept_bytes)
      device_.clear();
  } catch (...) {
    // Ignored: the call's result is complete, and the next one will meet any lasting fault.
  }
}

}  // namespace blasoff
