#include "cuda/pci.h"

#include <bit>
#include <fstream>

namespace blasoff::cuda {
namespace {

int number_in(const std::string& file, int fallback) {
  int number = 0;
  return std::ifstream(file) >> number ? number : fallback;
}

/// The PCIe generation, from a file that has 2.5, 5, 8, 16, 32 or 64 GT/s. 0 if the file has no number.
int generation_in(const std::string& file) {
  const auto transfers = static_cast<unsigned>(number_in(file, 0));
  return transfers == 0 ? 0 : static_cast<int>(std::bit_width(transfers)) - 1;
}

/// From a list such as "0-15,32-47".
std::vector<int> processors_in(const std::string& file) {
  std::vector<int> processors;
  std::ifstream list(file);
  for (int first = 0; list >> first; list.ignore()) {
    int last = first;
    if (list.peek() == '-') list.ignore() >> last;
    for (int processor = first; processor <= last; ++processor) processors.push_back(processor);
  }
  return processors;
}

}  // namespace

void read_pci_slot(std::string address, DeviceInfo& info) {
  for (char& c : address) {
    if (c >= 'A' && c <= 'F') c = static_cast<char>(c - 'A' + 'a');
  }
  const std::string folder = "/sys/bus/pci/devices/" + address + "/";
  info.numa_node = number_in(folder + "numa_node", -1);
  if (info.numa_node >= 0) info.near_processors = processors_in(folder + "local_cpulist");

  // An idle GPU lowers its current speed, so the most that both ends can do is taken.
  const int own = generation_in(folder + "max_link_speed");
  const int port = generation_in(folder + "../max_link_speed");
  const int lanes = number_in(folder + "current_link_width", 0);
  if (own <= 0 || lanes <= 0 || lanes > 32) return;
  info.model.pcie_generation = port > 0 ? std::min(own, port) : own;
  info.model.pcie_lanes = lanes;
}

}  // namespace blasoff::cuda
