// What the kernel knows of a device's slot, and CUDA does not tell.
#pragma once

#include "cuda/device.h"

namespace blasoff::cuda {

/// Fills in the link and the NUMA node of the device at this PCI address, as far as they can be read.
void read_pci_slot(std::string address, DeviceInfo& info);

}  // namespace blasoff::cuda
