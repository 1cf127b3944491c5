// The rates that `blasoff tune` has measured. Each kind of machine has its own file, so that one home
// directory serves unlike nodes.
#pragma once

#include <optional>
#include <string>

#include "config/assignment.h"
#include "hardware/models.h"

namespace blasoff {

/// A name for a kind of GPU in its slot, fit for a file.
std::string kind_of_gpu(const std::string& name, const DeviceModel& model);

/// Stands for the kind of GPU in the store's file that has the CPU's rates alone.
inline constexpr const char* no_gpu_kind = "cpu";

/// For this machine's processors with that kind of GPU. Nothing, if there is no home.
std::optional<std::string> tuned_rates_path(const std::string& gpu);

/// The GPU is not known until CUDA has started. Without it, this gives the latest rates for these processors.
Reading read_tuned_rates(const std::optional<std::string>& gpu);

}  // namespace blasoff
