// Which devices a process uses, and how much of them.
#pragma once

#include <span>

#include "base/fixed_list.h"
#include "config/environment.h"
#include "config/settings.h"
#include "hardware/models.h"

namespace blasoff {

/// Ids that name no visible device are left out.
DeviceList<int> choose_devices(const Devices& setting, std::span<const DeviceModel> visible, NodeRank rank);

/// What a process may use of one device. It follows from the config and the device's size, never from the
/// memory that is free.
struct DeviceBudget {
  int id = 0;
  DeviceModel model;
  std::int64_t bytes = 0;  ///< For all of the process's calls together.
  /// The most that is kept between calls. Allocating takes time, but other processes need memory too.
  std::int64_t kept_bytes = 0;
};

DeviceBudget budget_of(int id, const Settings& settings, std::span<const DeviceModel> visible, NodeRank rank);

}  // namespace blasoff
