// Running programs under the built library, in a folder and an environment of their own.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "text.h"

namespace test {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;
/// An empty value unsets.
using Variables = std::map<std::string, std::string>;

/// The build or bundle under test: BLASOFF_TEST_ROOT, or else the one that holds this program.
Path root();
std::string client(const std::string& name);
std::string command();
std::string library();
/// Debian's folder with the reference BLAS and the Netlib testers, or the bundle's copy.
Path netlib(const std::string& folder = "blas");

/// BLASOFF_TEST_GPU is set, so tests that do not need cudasim use the machine's own CUDA.
bool on_real_gpu();
/// Whether there is anything to offload to.
bool has_device();
bool is_sanitized();
bool is_emulated();
/// BLASOFF_TEST_BRIEF is set, as in CI, so the longest tests share out their cases.
bool is_brief();
/// A sanitizer or an emulator slows programs about tenfold, so the longest tests do less under them.
inline bool runs_slowly() { return is_sanitized() || is_emulated(); }
inline int amount(int usual, int when_slow) { return runs_slowly() ? when_slow : usual; }

/// The cases that this run takes: the first few in a brief run, fewer under a sanitizer, and else all.
template <class T>
std::vector<T> share_of(std::vector<T> cases, std::size_t when_brief, std::size_t when_slow) {
  if (is_brief()) cases.resize(std::min(cases.size(), when_brief));
  if (runs_slowly()) cases.resize(std::min(cases.size(), when_slow));
  return cases;
}

/// What the self-test of each device adds to cudasim's counters, and to no report.
inline const std::map<std::string, double> self_test{
    {"kernels", 4}, {"bytes_to_device", 312}, {"bytes_to_host", 336}};

/// One object of a report, or cudasim's counters.
class Row {
 public:
  Row() = default;
  explicit Row(const std::string& json);

  bool has(const std::string& key) const { return fields_ && fields_->contains(key); }
  /// A string as it is, and any other value as JSON.
  const std::string& operator[](const std::string& key) const;
  double number(const std::string& key) const { return std::stod((*this)[key]); }

 private:
  std::shared_ptr<std::map<std::string, std::string>> fields_;  ///< Rows are copied by the hundred thousand.
};

class Rows : public std::vector<Row> {
 public:
  /// Fails if there are rows, and none has the field.
  Rows where(const std::string& key, const std::string& value) const;
  /// The values of a field, in order, with a space between each two.
  std::string list(const std::string& key) const;
  std::set<std::string> distinct(const std::string& key) const;
  /// Fails if no row has the field.
  double sum(const std::string& key) const;
};

Rows read_rows(const Path& path);

struct Outcome {
  int status;  ///< As a shell gives it: 128 + N after signal N.
  std::string out;
  std::string err;
  Rows rows;
  Rows calls;
  Row cudasim;  ///< Only `calls`, which is 0, if cudasim never started or the program crashed.
};

class Sandbox {
 public:
  /// Starts with the library preloaded, a device, a report, and `settings` on top.
  explicit Sandbox(Variables settings = {});
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  Outcome run(const Words& words, const Variables& extra = {}, const Path& input = "/dev/null") const;
  /// The same, for a program that must exit with 0 and leave its threads' CUDA state as it was.
  Outcome succeed(const Words& words, const Variables& extra = {}, const Path& input = "/dev/null") const;

  /// The programs' working directory.
  Path folder() const { return base_ / "work"; }
  Path write(const std::string& name, const std::string& text) const;
  /// LD_LIBRARY_PATH with this folder in front.
  std::string searching(const Path& first) const {
    return first.string() + ":" + variables_.at("LD_LIBRARY_PATH");
  }

 private:
  Path base_;
  Variables variables_;
};

}  // namespace test

#define NEEDS_DEVICE() \
  SKIP_UNLESS(test::has_device(), "built without the CUDA headers, so there is no cudasim")
#define NEEDS_PLAIN_BUILD() \
  SKIP_UNLESS(!test::is_sanitized() && !test::is_emulated(), "blasoff run starts no sanitizer or emulator")
