#include "launch.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "config/environment.h"
#include "config/load.h"
#include "config/options.h"
#include "report/line_file.h"

namespace blasoff::tools {

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

void prepend(const char* name, const std::string& entry) {
  const auto before = variable(name);
  setenv(name, (before ? entry + ":" + *before : entry).c_str(), 1);
}

int replace_process(const std::vector<std::string>& program) {
  std::vector<char*> arguments;
  arguments.reserve(program.size() + 1);
  for (const std::string& word : program) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  std::cerr << "blasoff: cannot run " << program.front() << ": " << std::strerror(error) << '\n';
  return error == ENOENT ? 127 : 126;  // As a shell would.
}

std::filesystem::path installed(const std::string& name) {
  auto path = (this_program().parent_path() / name).lexically_normal();
  if (!exists(path)) throw std::runtime_error(path.string() + " is missing");
  return path;
}

void preload_blasoff() {
  const auto library = installed(BLASOFF_LIBRARY);
  if (library.string().find(':') != std::string::npos) {
    throw std::runtime_error("the loader cannot use a path with a colon in it: " + library.string());
  }
  // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
  const bool by_name = library.string().find(' ') != std::string::npos;
  if (by_name) prepend("LD_LIBRARY_PATH", library.parent_path());
  const std::string entry = by_name ? library.filename() : library;

  // NVBLAS would get no call, but would still load cuBLAS and write to stderr.
  std::string listed = variable("LD_PRELOAD").value_or("");
  std::ranges::replace(listed, ':', ' ');
  std::istringstream entries(listed);
  std::string before;
  for (std::string each; entries >> each;) {
    if (each.find("libnvblas.so") == std::string::npos) before.append(before.empty() ? "" : ":").append(each);
  }
  // AddressSanitizer's runtime insists on being first.
  const bool goes_last = before.find("asan") != std::string::npos;
  std::string preload = entry;
  if (!before.empty()) preload = goes_last ? before + ":" + entry : entry + ":" + before;
  setenv("LD_PRELOAD", preload.c_str(), 1);
}

namespace {

/// The program may change its folder before its first call, at which the config is read.
void pin_config_paths() {
  const auto pin = [](const char* name, const std::string& path) {
    setenv(name, std::filesystem::absolute(path.starts_with("./") ? path.substr(2) : path).c_str(), 1);
  };
  for (const char* name : {"BLASOFF_CONFIG", "NVBLAS_CONFIG_FILE", site_config_variable}) {
    if (const auto path = variable(name)) pin(name, *path);
  }
  if (const std::string found = read_config_file().path; found.starts_with("./"))
    pin("BLASOFF_CONFIG", found);
}

}  // namespace

std::vector<std::string> under_blasoff(const std::vector<Assignment>& flags,
                                       std::vector<std::string> program) {
  if (const Config config = make_config({}, flags); !config.warnings.empty())
    throw std::runtime_error(config.warnings.front());
  for (const Assignment& flag : flags) {
    if (!flag.table.empty()) {
      const std::string earlier = variable(table_keys_variable).value_or("");
      setenv(table_keys_variable, (earlier + ";" + flag.table + "." + flag.key + "=" + flag.value).c_str(),
             1);
      continue;
    }
    // A child process may start in another folder.
    const bool is_path = flag.key == "report" && flag.value != "stderr" && flag.value != "none";
    setenv(find_option(flag.key)->variable().c_str(),
           (is_path ? absolute_pattern(flag.value) : flag.value).c_str(), 1);
  }
  pin_config_paths();
  preload_blasoff();
  setenv(handle_lookups_variable, "1", 0);
  // A program built with AddressSanitizer would refuse to start behind any preload. We replace none of its
  // functions.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");

  // Julia calls BLAS through a table of its own, which a preload does not reach.
  const std::string name = std::filesystem::path(program.front()).filename();
  if (name == "julia" || name.starts_with("julia-")) {
    const bool names_version =
        program.size() > 1 && program[1].starts_with('+');  // juliaup wants that first.
    program.insert(program.begin() + (names_version ? 2 : 1),
                   "--load=" + installed(BLASOFF_JULIA_SCRIPT).string());
  }
  return program;
}

}  // namespace blasoff::tools
