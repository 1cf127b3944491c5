#include "site/device_claim.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <functional>

#include "config/environment.h"

namespace blasoff {
namespace {

/// Gives 0, or the error.
int bind_to(int socket, const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  return bind(socket, reinterpret_cast<const sockaddr*>(&address), size) == 0 ? 0 : errno;
}

}  // namespace

// A claim is a name in the abstract socket namespace. It needs no file, only one process can hold it, and the
// kernel frees it however that process ends. The socket never listens, so nobody can connect to it.
std::size_t claim_least_used_device(std::span<const std::string> addresses) {
  constexpr int most_processes_per_device = 256;
  const int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (claim < 0) return 0;
  // People who share one account, as on a notebook server, are told apart by their folder for settings.
  const std::string folder = variable("XDG_CONFIG_HOME").value_or(variable("HOME").value_or(""));
  const std::size_t home = std::hash<std::string>{}(folder);
  const std::string prefix = "blasoff/" + std::to_string(getuid()) + "/" + std::to_string(home) + "/";
  for (int round = 0; round < most_processes_per_device; ++round) {
    for (std::size_t index = 0; index < addresses.size(); ++index) {
      if (bind_to(claim, prefix + addresses[index] + "/" + std::to_string(round)) == 0) return index;
    }
  }
  close(claim);
  return 0;
}

}  // namespace blasoff
