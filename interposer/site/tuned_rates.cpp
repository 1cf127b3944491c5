#include "site/tuned_rates.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>

#include "config/file.h"
#include "config/values.h"
#include "system/processors.h"

namespace blasoff {

namespace {

std::string as_file_name(std::string_view text) {
  std::string name;
  for (const char c : lower_case(excerpt(text))) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_plain || (!name.empty() && name.back() != '-')) name += is_plain ? c : '-';
  }
  return name.ends_with('-') ? name : name + '-';
}

/// In order of name.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> list(opendir(folder.c_str()), closedir);
  for (const dirent* entry = nullptr; list && (entry = readdir(list.get())) != nullptr;) {
    if (entry->d_name[0] != '.') paths.push_back(folder + "/" + entry->d_name);
  }
  std::ranges::sort(paths);
  return paths;
}

/// x86, Arm and POWER each have their own word for it.
std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    const std::string_view key = trimmed(std::string_view(line).substr(0, line.find(':')));
    if (key == "model name" || key == "CPU part" || key == "cpu") return line.substr(line.find(':') + 1);
  }
  return "cpu";
}

/// With the number that the kernel has for the first GPU's make, which needs no CUDA.
std::string kind_of_host() {
  std::string make;
  for (const std::string& slot : files_in("/sys/bus/pci/drivers/nvidia")) {
    if (std::ifstream(slot + "/device") >> make) break;
  }
  return as_file_name(processor_name()) + std::to_string(host_model().processors) + "-cores" +
         (make.empty() ? "" : "-" + make);
}

std::optional<std::string> tuned_folder() {
  const auto folder = user_config_folder();
  return folder ? std::optional(*folder + "/tuned/") : std::nullopt;
}

std::pair<time_t, long> time_of(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

/// A store may hold rates that were measured on cudasim, which say nothing of any real GPU.
bool has_real_gpu(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return !name.starts_with(as_file_name(simulated_device_name)) && name != no_gpu_kind + std::string(".toml");
}

}  // namespace

std::string kind_of_gpu(const std::string& name, const DeviceModel& model) {
  const auto text = [](int number) { return std::to_string(number); };
  return as_file_name(name) + "sm" + text(model.capability) + "x" + text(model.multiprocessors) +
         (model.pcie_generation > 0 ? "-pcie" + text(model.pcie_generation) + "x" + text(model.pcie_lanes)
                                    : "");
}

std::optional<std::string> tuned_rates_path(const std::string& gpu) {
  const auto folder = tuned_folder();
  return folder ? std::optional(*folder + kind_of_host() + "/" + gpu + ".toml") : std::nullopt;
}

Reading read_tuned_rates(const std::optional<std::string>& gpu) {
  const auto folder = tuned_folder();
  if (!folder || access(folder->c_str(), F_OK) != 0) return {};
  std::vector<std::string> files = files_in(*folder + kind_of_host());
  std::erase_if(files, [](const std::string& path) { return !path.ends_with(".toml"); });
  if (files.empty()) return {};
  const auto own = std::ranges::find_if(
      files, [&](const std::string& path) { return gpu && path.ends_with("/" + *gpu + ".toml"); });
  if (own != files.end()) return read_config_file(*own).reading;
  const std::string latest = std::ranges::max(
      files, {}, [](const std::string& path) { return std::pair(has_real_gpu(path), time_of(path)); });
  Reading reading = read_config_file(latest).reading;
  if (gpu || !has_real_gpu(latest))
    std::erase_if(reading.assignments, [](const Assignment& each) { return each.key != "cpu_rate"; });
  return reading;
}

}  // namespace blasoff
