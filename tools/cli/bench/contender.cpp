#include "contender.h"

#include <dlfcn.h>
#include <spdlog/fmt/fmt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "../launch.h"
#include "../progress.h"
#include "config/load.h"
#include "hardware/emulation.h"
#include "loaded_blas.h"

namespace blasoff::tools {
namespace {

[[noreturn]] void become_worker(const Contender& contender, const BenchOptions& options) {
  try {
    contender.set_up();
    std::vector<std::string> words{this_program(), "bench",
                                   "--worker",     contender.kind,
                                   "--seconds",    std::to_string(options.seconds),
                                   "--limit",      std::to_string(options.limit),
                                   "--baseline",   options.baseline};
    if (options.no_machine) words.emplace_back("--no-machine");
    words.insert(words.end(), options.cases.begin(), options.cases.end());
    alarm(options.limit);
    _exit(replace_process(words));
  } catch (const std::exception& error) {
    std::cerr << "blasoff: " << contender.name << " is left out: " << error.what() << '\n';
    _exit(0);
  }
}

}  // namespace

Contender blasoff_contender(const std::string& name, const std::map<std::string, std::string>& variables) {
  return {name, "preloaded", [variables] {
            preload_blasoff();
            // With these, a figure is the GPU's, or there is no figure.
            setenv("BLASOFF_MODE", "gpu", 1);
            setenv("BLASOFF_ON_GPU_ERROR", "abort", 1);
            for (const auto& [variable, value] : variables) setenv(variable.c_str(), value.c_str(), 1);
          }};
}

Contender automatic_contender(const std::string& name) {
  return {name, "preloaded", [] {
            preload_blasoff();
            setenv("BLASOFF_REPORT", "none", 1);
          }};
}

Contender nvblas_contender(const std::string& name, const std::string& settings, bool emulates) {
  return {name, "preloaded", [settings, emulates] {
            if (emulates) setenv(emulation_switch_variable, "1", 1);
            const std::string text =
                fmt::format("NVBLAS_LOGFILE /dev/null\nNVBLAS_CPU_BLAS_LIB {}\nNVBLAS_GPU_LIST 0\n{}",
                            benchmarked_blas(load_config().process), settings);
            const int file = memfd_create("nvblas.conf", 0);
            if (write(file, text.data(), text.size()) != std::ssize(text))
              throw std::runtime_error("no room for its config");
            setenv("NVBLAS_CONFIG_FILE", fmt::format("/proc/self/fd/{}", file).c_str(), 1);
            for (const char* library : {"libnvblas.so.13", "libnvblas.so.12"}) {
              if (dlopen(library, RTLD_LAZY) != nullptr) return prepend("LD_PRELOAD", library);
            }
            throw std::runtime_error("libnvblas.so.13 or .12 could not be loaded");
          }};
}

Json measure(const Contender& contender, const BenchOptions& options,
             const std::function<void(const Json&)>& keep) {
  std::array<int, 2> ends{};
  std::cout.flush();
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    close(ends[0]);
    close(ends[1]);
    become_worker(contender, options);
  }
  close(ends[1]);
  const std::unique_ptr<FILE, int (*)(FILE*)> output(fdopen(ends[0], "r"), fclose);
  Json rows = Json::object();
  show_progress(contender.name);
  std::array<char, 4096> line{};
  while (fgets(line.data(), line.size(), output.get()) != nullptr) {
    const auto row = Json::parse(line.data(), nullptr, false);
    if (!row.contains("case")) continue;  // NVBLAS prints too.
    const std::string name = row["case"];
    rows[name] = row;
    keep(rows);
    show_progress(fmt::format("{}: {} ({} of {})", contender.name, name, rows.size() - rows.count("start"),
                              options.cases.size()));
  }
  show_progress("");
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0)
    std::cerr << "blasoff: " << contender.name
              << (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? " reached its time limit\n"
                                                                     : " stopped early\n");
  return rows;
}

}  // namespace blasoff::tools
