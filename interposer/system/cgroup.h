// The control groups that limit this process, as containers and batch systems set them.
#pragma once

#include <string>
#include <vector>

namespace blasoff {

/// The folders of this process's cgroup and of its ancestors, whose limits hold too, in version 1 or 2.
/// `controller` is "cpu" or "memory". Inside a container, some of the folders do not exist.
std::vector<std::string> cgroup_folders(const std::string& controller);

}  // namespace blasoff
