#include "system/cgroup.h"

#include <fstream>

namespace blasoff {

std::vector<std::string> cgroup_folders(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups("/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    // Version 2 has one hierarchy, with no list of controllers.
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const std::string mount = is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    path += '/';
    while (path.find('/') != std::string::npos) {
      path.resize(path.rfind('/'));
      folders.push_back(mount + path);
    }
  }
  return folders;
}

}  // namespace blasoff
