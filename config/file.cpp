#include "config/file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "config/environment.h"
#include "config/nvblas_reader.h"
#include "config/toml_reader.h"
#include "config/values.h"

namespace blasoff {
namespace {

constexpr off_t most_file_bytes = 1 << 20;

enum class Found : std::uint8_t { by_name, in_working_directory, in_usual_place };

struct Candidate {
  std::string path;
  Found found;
  std::optional<Syntax> syntax{};
};

std::vector<Candidate> candidates() {
  if (const auto named = variable("BLASOFF_CONFIG")) return {{*named, Found::by_name}};
  if (const auto named = variable("NVBLAS_CONFIG_FILE")) return {{*named, Found::by_name, Syntax::nvblas}};
  std::vector<Candidate> list;
  if (getauxval(AT_SECURE) == 0)
    list = {{"./blasoff.toml", Found::in_working_directory}, {"./nvblas.conf", Found::in_working_directory}};
  if (const auto path = user_config_path()) list.push_back({*path, Found::in_usual_place});
  list.push_back({"/etc/blasoff.toml", Found::in_usual_place});
  return list;
}

/// Throws the reason for which the file cannot be used.
std::string contents_of(const Candidate& candidate) {
  // O_NONBLOCK: opening a FIFO must not hang the program.
  const int descriptor = open(candidate.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(descriptor, "r"), fclose);
  struct stat status {};
  if (!file || fstat(descriptor, &status) != 0) throw std::system_error(errno, std::generic_category());

  if (candidate.path == "/dev/null") return {};
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  if (status.st_size > most_file_bytes) throw std::runtime_error("it is larger than 1 MiB");
  // A config can name a library to load, and the working directory may be anyone's.
  if (candidate.found == Found::in_working_directory) {
    if (status.st_uid != geteuid()) throw std::runtime_error("another user owns it");
    if ((status.st_mode & S_IWOTH) != 0) throw std::runtime_error("anyone may write it");
  }
  std::string text(status.st_size, '\0');
  text.resize(fread(text.data(), 1, text.size(), file.get()));
  return text;
}

ConfigFile first_usable(const std::vector<Candidate>& candidates) {
  ConfigFile file;
  for (const Candidate& candidate : candidates) {
    if (candidate.found != Found::by_name && access(candidate.path.c_str(), F_OK) != 0) continue;
    std::vector<std::string>& warnings = file.reading.warnings;
    const Syntax syntax = candidate.syntax.value_or(
        lower_case(candidate.path).ends_with(".conf") ? Syntax::nvblas : Syntax::toml);
    try {
      const std::string text = contents_of(candidate);
      Reading reading =
          syntax == Syntax::toml ? read_toml(text, candidate.path) : read_nvblas(text, candidate.path);
      reading.warnings.insert(reading.warnings.begin(), warnings.begin(), warnings.end());
      return {candidate.path, syntax, std::move(reading)};
    } catch (const std::runtime_error& cause) {
      warnings.push_back(candidate.path + ": the file is ignored: " + cause.what());
    }
  }
  return file;
}

}  // namespace

std::optional<std::string> user_config_folder() {
  if (const auto folder = variable("XDG_CONFIG_HOME")) return *folder + "/blasoff";
  if (const auto home = variable("HOME")) return *home + "/.config/blasoff";
  return std::nullopt;
}

std::optional<std::string> user_config_path() {
  const auto folder = user_config_folder();
  return folder ? std::optional(*folder + "/config.toml") : std::nullopt;
}

ConfigFile read_config_file() {
  ConfigFile file = first_usable(candidates());
  const auto named = variable(site_config_variable);
  file.site = first_usable({{named.value_or("/etc/blasoff/site.toml"),
                             named ? Found::by_name : Found::in_usual_place}})
                  .reading;
  return file;
}

ConfigFile read_config_file(const std::string& path, std::optional<Syntax> syntax) {
  return first_usable({{path, Found::by_name, syntax}});
}

}  // namespace blasoff
