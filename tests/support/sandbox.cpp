#include "sandbox.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "catch.h"

namespace test {
namespace {

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A sanitizer's runtime must be preloaded too, for programs that were built without it.
std::string sanitizer_runtime() { return read_file(root() / "tests/sanitizer-runtime"); }

void require_field(const Rows& rows, const std::string& key) {
  if (std::ranges::none_of(rows, [&](const Row& row) { return row.has(key); }))
    FAIL("No row has a field " << key);
}

void redirect(int descriptor, const Path& path, int flags) {
  const int opened = open(path.c_str(), flags, 0600);
  dup2(opened, descriptor);
  close(opened);
}

/// In a cross build, only the build's own programs can load the library, and only under the emulator.
Words emulated(Words words) {
  if (!is_emulated()) return words;
  if (!words.front().starts_with(root().string())) {
    std::cout << "SKIPPED: " << words.front() << " is not a program of the emulated machine\n";
    FAIL();  // Ends the test, which CTest counts as skipped by the line above.
  }
  words.insert(words.begin(), EMULATOR);
  return words;
}

[[noreturn]] void execute(const Words& words, const Variables& variables) {
  Words inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) inherited.emplace_back(*entry);
  for (const std::string& entry : inherited) {
    if (entry.starts_with("BLASOFF_") || entry.starts_with("CUDASIM_"))
      unsetenv(entry.substr(0, entry.find('=')).c_str());
  }
  for (const auto& [name, value] : variables)
    value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(is_emulated() ? 1800 : 300);  // A hang fails the test.
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  std::perror(arguments[0]);
  _exit(127);
}

}  // namespace

Path root() {
  const std::string chosen = from_environment("BLASOFF_TEST_ROOT");
  return chosen.empty() ? std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path()
                        : std::filesystem::absolute(chosen);
}

std::string client(const std::string& name) { return root() / "tests" / name; }
std::string command() { return root() / "bin/blasoff"; }
std::string library() { return root() / "lib/libblasoff.so"; }
Path netlib(const std::string& folder) {
  return (exists(root() / "system") ? root() / "system" : Path(SYSTEM_LIBRARIES)) / folder;
}
bool on_real_gpu() { return !from_environment("BLASOFF_TEST_GPU").empty(); }
bool is_brief() { return !from_environment("BLASOFF_TEST_BRIEF").empty(); }

bool has_device() { return exists(root() / "cudasim/libcuda.so.1"); }
bool is_emulated() { return !Path(EMULATOR).empty(); }
bool is_sanitized() { return !sanitizer_runtime().empty(); }

Row::Row(const std::string& json) : fields_(std::make_shared<std::map<std::string, std::string>>()) {
  const auto object = nlohmann::json::parse(json);
  for (const auto& [key, value] : object.items())
    fields_->emplace_hint(fields_->end(), key, value.is_string() ? value.get<std::string>() : value.dump());
}

const std::string& Row::operator[](const std::string& key) const {
  if (!has(key)) FAIL("A row has no field " << key);
  return fields_->at(key);
}

Rows read_rows(const Path& path) {
  Rows rows;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) rows.emplace_back(line);
  return rows;
}

Rows Rows::where(const std::string& key, const std::string& value) const {
  if (!empty()) require_field(*this, key);
  Rows found;
  std::copy_if(begin(), end(), std::back_inserter(found),
               [&](const Row& row) { return row.has(key) && row[key] == value; });
  return found;
}

std::string Rows::list(const std::string& key) const {
  std::string text;
  for (const Row& row : *this) text += (text.empty() ? "" : " ") + row[key];
  return text;
}

std::set<std::string> Rows::distinct(const std::string& key) const {
  std::set<std::string> values;
  for (const Row& row : *this) values.insert(row[key]);
  return values;
}

double Rows::sum(const std::string& key) const {
  require_field(*this, key);
  double total = 0;
  for (const Row& row : *this) total += row.has(key) ? row.number(key) : 0;
  return total;
}

Sandbox::Sandbox(Variables settings) : variables_(std::move(settings)) {
  std::string name = std::filesystem::temp_directory_path() / "blasoff-test-XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  base_ = name;
  create_directory(folder());
  const std::string inherited = from_environment("LD_LIBRARY_PATH");
  variables_.insert({
      {"LD_PRELOAD", (is_sanitized() ? sanitizer_runtime() + ":" : "") + library()},
      {"LD_LIBRARY_PATH",
       (on_real_gpu() ? base_ : root() / "cudasim").string() + (inherited.empty() ? "" : ":") + inherited},
      {"BLASOFF_REPORT", base_ / "report"},
      {"CUDASIM_STATS", base_ / "stats"},
      {"XDG_CONFIG_HOME", folder() / "xdg"},
      {"OPENBLAS_NUM_THREADS", "1"},
      // Much is kept for the life of the process on purpose; the soak test looks for growth.
      {"ASAN_OPTIONS", "detect_leaks=0"},
      {"TSAN_OPTIONS", "halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0:suppressions='" SOURCE_ROOT
                       "/tests/support/tsan-suppressions.txt'"},
  });
#ifdef __x86_64__
  // On a processor that is newer than itself, OpenBLAS takes its oldest kernels, whose ctrsm can crash.
  if (__builtin_cpu_supports("avx2"))
    variables_.insert({"OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell"});
#endif
}

Sandbox::~Sandbox() { remove_all(base_); }

Path Sandbox::write(const std::string& name, const std::string& text) const {
  create_directories((folder() / name).parent_path());
  std::ofstream(folder() / name) << text;
  permissions(folder() / name, std::filesystem::perms::others_write, std::filesystem::perm_options::remove);
  return folder() / name;
}

Outcome Sandbox::run(const Words& words, const Variables& extra, const Path& input) const {
  const Words runnable = emulated(words);
  Variables variables = extra;
  variables.insert(variables_.begin(), variables_.end());
  for (const char* stale : {"report", "stats"}) remove(base_ / stale);
  const pid_t child = fork();
  if (child == 0) {
    redirect(STDIN_FILENO, input, O_RDONLY);
    redirect(STDOUT_FILENO, base_ / "out", O_WRONLY | O_CREAT | O_TRUNC);
    redirect(STDERR_FILENO, base_ / "err", O_WRONLY | O_CREAT | O_TRUNC);
    current_path(folder());
    execute(runnable, variables);
  }
  int status = 0;
  waitpid(child, &status, 0);
  const Rows rows = read_rows(base_ / "report");
  const Rows stats = read_rows(base_ / "stats");
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          read_file(base_ / "out"),
          read_file(base_ / "err"),
          rows,
          rows.where("type", "call"),
          stats.empty() ? Row(R"({"calls":0})") : stats.front()};
}

Outcome Sandbox::succeed(const Words& words, const Variables& extra, const Path& input) const {
  Outcome outcome = run(words, extra, input);
  INFO(words.front() << " printed:\n" << outcome.out.substr(0, 2000) << outcome.err.substr(0, 6000));
  REQUIRE(outcome.status == 0);
  if (outcome.cudasim.number("calls") == 0) return outcome;
  CHECK(outcome.cudasim.number("relaxed_threads") == 0);
  if (!contains(words.front(), "/cuda_") && !words.front().ends_with("_on_device")) {
    CHECK(outcome.cudasim.number("blocking_streams") == 0);
    CHECK(outcome.cudasim.number("pushed_contexts") == 0);
  }
  return outcome;
}

}  // namespace test
