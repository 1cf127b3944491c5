// LAPACK calls give what LAPACK promises, wherever they run.
#include <algorithm>
#include <csignal>

#include "support/catch.h"
#include "support/lapack.h"

using namespace test;

TEST_CASE("Random LAPACK calls keep every promise of LAPACK's manual", "[gpu]") {
  NEEDS_DEVICE();
  const auto [seeds, most, settings] = GENERATE(table<int, std::string, Variables>({
      {amount(40, 4), "12", {}},
      {amount(16, 4),
       "12",
       {{"BLASOFF_VERIFY", "true"}, {"BLASOFF_REPORT_TILES", "true"}, {"CUDASIM_SEED", "2"}}},
      {4, runs_slowly() ? "80" : "200", {{"BLASOFF_VERIFY", "true"}, {"BLASOFF_STAGING_CHUNK", "1KiB"}}},
      {4, "12", {{"LAPACK", "libopenblas64.so.0"}}},
      {4, "12", {{"CUDASIM_DRIVER_VERSION", "12080"}, {"CUDASIM_DEVICES", "2"}, {"BLASOFF_DEVICES", "all"}}},
  }));
  if (on_real_gpu() && settings.contains("LAPACK")) return;
  CAPTURE(seeds, most);
  const Outcome outcome =
      LapackSandbox().succeed(lapack_calls({"random_calls", "1", std::to_string(seeds), most}), settings);
  const Rows rows = lapack_rows(outcome);
  CHECK(rows.where("route", "gpu").size() == 21U * seeds);
  CHECK(rows.distinct("routine").size() == 84);
  CHECK(outcome.err.empty());
  if (settings.contains("BLASOFF_DEVICES") && !on_real_gpu())
    CHECK(rows.distinct("devices") == std::set<std::string>{"[0]", "[1]"});
}

TEST_CASE("LAPACK calls from several threads share a device", "[threads]") {
  NEEDS_DEVICE();
  const Outcome outcome =
      LapackSandbox().succeed(lapack_calls({"in_threads", "4"}), {{"BLASOFF_DEVICE_MEMORY", "64KiB"}});
  CHECK(lapack_rows(outcome).where("route", "gpu").size() == 4 * 21);
}

TEST_CASE("A singular, non-finite or extreme matrix gets the CPU's own answer", "[gpu]") {
  NEEDS_DEVICE();
  const auto [words, reason] = GENERATE(table<Words, std::string>({
      {{"spoiled_inputs", "singular", "getrf", "gesv", "getri", "potrf", "posv", "potri", "sygv", "sygvd",
        "sygvx"},
       "nonzero_info"},
      {{"spoiled_inputs", "nan", "getrf", "getrs", "gesv", "getri", "potrf", "potrs", "syevd", "gesdd",
        "geqrf"},
       "not_finite"},
      {{"spoiled_inputs", "huge", "syev", "syevr", "gesdd", "geqrf"}, "extreme_scale"},
  }));
  const Outcome outcome = LapackSandbox().succeed(lapack_calls(words), {{"BLASOFF_ON_GPU_ERROR", "abort"}});
  const Rows own = lapack_rows(outcome);
  CHECK(outcome.out == Sandbox().succeed(lapack_calls(words), {{"LD_PRELOAD", ""}}).out);
  CHECK(own.size() == words.size() - 2);
  CHECK(own.distinct("reason") == std::set{reason});
  CHECK(own.where("route", "gpu").empty());
  CHECK(outcome.err.empty());
}

TEST_CASE("A fault at any CUDA call of a LAPACK offload costs no result", "[sweep]") {
  NEEDS_DEVICE();
  const auto [family, precision, seed, mode] =
      GENERATE(table<std::string, std::string, std::string, std::string>({{"gesv", "z", "1", "sticky"},
                                                                          {"sygvd", "z", "2", "once"},
                                                                          {"gesdd", "d", "3", "delayed"},
                                                                          {"getri", "z", "4", "once"},
                                                                          {"posv", "z", "5", "delayed"},
                                                                          {"syevr", "c", "7", "sticky"},
                                                                          {"orgqr", "z", "7", "once"},
                                                                          {"trtrs", "z", "8", "sticky"}}));
  if ((runs_slowly() && family != "gesv") || (is_brief() && seed > "3")) return;
  CAPTURE(family);
  const Outcome outcome = LapackSandbox().succeed(
      lapack_calls({"fault_sweep", family, precision, seed, runs_slowly() ? "7" : "1"}),
      {{"CUDASIM_FAIL", mode}, {"BLASOFF_STAGING_CHUNK", "1KiB"}, {"BLASOFF_LOG_LEVEL", "off"}});
  const Rows recovered = lapack_rows(outcome).where("route", "recovered");
  CHECK(recovered.distinct("bytes_to_device").size() > 1);
  CHECK(recovered.distinct("bytes_to_host").size() >
        2);  // Some faults came while results were being written.
}

TEST_CASE("verify catches a wrong result from every LAPACK routine") {
  NEEDS_DEVICE();
  const std::string script = R"(
import os, sys
sys.path.insert(0, sys.argv[1]); sys.dont_write_bytecode = True
from lapack_calls import *
os.environ["FAULTS"] = "1"
for seed, family in enumerate(SIGNATURES):
    if os.fork() == 0:
        os.environ["CUDASIM_FAIL_AT"] = sys.argv[2]
        Trial(family, "sdcz"[seed % 4], seed).check()
        sys.exit()
    assert os.wait()[1] == 0, family
)";
  // A paced device that is as good as instant makes the count of calls repeat. This call ends after the
  // self-test.
  const LapackSandbox sandbox(lapack_on_gpu, {{"BLASOFF_VERIFY", "true"}, {"CUDASIM_GPU_RATE", "1e30"}});
  const double before =
      sandbox.succeed(in_numpy("n = 50\n" + checked_solve), {{"BLASOFF_DEVICE_MEMORY", "16KiB"}})
          .cudasim.number("calls");
  const Words words{"/usr/bin/python3", "-c", script, SOURCE_ROOT "/tests/programs",
                    std::to_string(before + 1)};
  const Rows wrong = lapack_rows(sandbox.succeed(words, {{"CUDASIM_FAIL", "corrupt"}}));
  CHECK(wrong.size() == 21);
  // The script has checked every answer. The wrong element may lie in a vector that was not asked for.
  CHECK(wrong.where("reason", "verify_failed").size() >= 19);
  for (const Row& row : wrong.where("route", "gpu"))
    CHECK((contains(row["flags"], "VV") || contains(row["flags"], "VI")));
}

TEST_CASE("A device that hangs inside cuSOLVER is given up") {
  NEEDS_DEVICE();
  const std::string seed = GENERATE("1", "2");  // With one the call blocks, and with the other it does not.
  const LapackSandbox sandbox(lapack_on_gpu, {{"CUDASIM_SEED", seed}, {"CUDASIM_GPU_RATE", "1000"}});
  const Outcome hung =
      sandbox.run(in_numpy("n = 100\n" + checked_solve + checked_solve), {{"BLASOFF_GPU_TIMEOUT", "1"}});
  CHECK(hung.status == 0);
  CHECK(lapack_rows(hung).list("reason") == "device_timeout device_retired");
}

TEST_CASE("A jump out of a long LAPACK offload does not wait for the device, and nothing is written") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const LapackSandbox sandbox(lapack_on_gpu, {{"CUDASIM_GPU_RATE", "1000"}, {"BLASOFF_GPU_TIMEOUT", "0"}});
  sandbox.write("main.c", R"(#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
void dpotrf_(const char*, const int*, double*, const int*, int*);
static sigjmp_buf back;
static void leave(int signal) { siglongjmp(back, signal); }
static double a[300][300];
int main(int argc, char** argv) {
  int n = 1, order = 300, info = 7;
  for (int i = 0; i < order; ++i) a[i][i] = 4;
  dpotrf_("L", &n, a[0], &order, &info);
  signal(SIGALRM, leave);
  if (!sigsetjmp(back, 1)) ualarm(200000, 0), dpotrf_("L", &order, a[0], &order, &info), abort();
  (argc > 1 ? _exit : exit)(a[0][0] != 2 || a[1][1] != 4 || info != 0);
}
)");
  sandbox.succeed({"cc", "main.c", "-l:liblapack.so.3", "-o", "main"}, {{"LD_PRELOAD", ""}});
  // exit would wait some seconds for a thread that is blocked inside cuSOLVER, as it is with the second seed.
  CHECK(sandbox.succeed({"./main"}, {{"CUDASIM_SEED", "1"}}).calls.list("route") == "gpu");
  CHECK(sandbox.succeed({"./main", "at once"}, {{"CUDASIM_SEED", "2"}}).calls.list("route") == "gpu");
}

TEST_CASE("A driver uploads once and downloads once") {
  NEEDS_DEVICE();
  const Outcome outcome = LapackSandbox().succeed(in_numpy("solve(random((256, 256)), random((256, 4)))"));
  REQUIRE(outcome.calls.list("routine") == "dgesv");
  const double matrices = 8 * 256 * (256 + 4);
  CHECK(outcome.calls[0].number("bytes_to_device") == matrices);
  CHECK(outcome.calls[0].number("bytes_to_host") == matrices + 8 * 256 + 16);  // With the pivots and infos.
  CHECK(outcome.calls[0]["nrhs"] == "4");
  CHECK(outcome.cudasim.number("solver_kernels") == 2);
}

TEST_CASE("A LAPACK call that is too large keeps its level-3 offloads, and no time is counted twice") {
  NEEDS_DEVICE();
  SKIP_UNLESS(exists(netlib("lapack") / "liblapack.so.3"), "the reference LAPACK is not installed");
  const LapackSandbox sandbox(
      "threshold = 40\ndevice_memory = \"256KiB\"\non_gpu_error = \"abort\"\n[lapack]\nmode = \"gpu\"\n");
  const Outcome outcome = sandbox.succeed(in_numpy("n = 400\n" + checked_solve),
                                          {{"LD_LIBRARY_PATH", sandbox.searching(netlib("lapack"))}});
  const Rows outer = lapack_rows(outcome);
  REQUIRE(outer.list("routine") == "dgesv");  // Its getrf and getrs are part of it.
  CHECK(outer.list("reason") == "out_of_memory");
  const Rows inner = outcome.calls.where("inside", "dgesv");
  CHECK(inner.size() == outcome.calls.size() - 1);
  CHECK(!inner.where("route", "gpu").empty());
  CHECK(std::abs(outer[0].number("inner_seconds") - inner.sum("seconds")) < 1e-6);
  const Row summary = outcome.rows.back();
  CHECK(outer[0].number("start") + summary.number("seconds") < summary.number("elapsed_seconds"));
  CHECK(outcome.err.empty());
}

TEST_CASE("A threshold for BLAS sends no LAPACK call to a slower GPU, and a LAPACK table can") {
  NEEDS_DEVICE();
  const auto [config, reasons] = GENERATE(table<std::string, std::string>({
      {"threshold = 10", "cpu_faster"},
      {"[d]\nthreshold = 10", "cpu_faster"},
      {"threshold = 10\ncpu_rate = 1e6", "above_threshold"},
      {"threshold = 201\ncpu_rate = 1e6", "below_threshold"},
      {"[lapack]\nthreshold = 200", "above_threshold"},
      {"[gesv]\nthreshold = 200", "above_threshold"},
      {"[lapack]\nthreshold = 1\n[dgesv]\nthreshold = 201", "below_threshold"},
      {"mode = \"gpu\"\n[lapack]\nmode = \"cpu\"", "mode_cpu"},
      {"cpu_rate = 5e6", "start_not_earned"},
      {"cpu_rate = 3e6", "gpu_faster"},
      {"", "cpu_faster"},
  }));
  CAPTURE(config);
  const LapackSandbox sandbox(config + "\n");
  const Outcome outcome = sandbox.succeed(in_numpy("n = 200\n" + checked_solve));
  CHECK(lapack_rows(outcome).list("reason") == reasons);
  if (is_sanitized()) return;
  const std::string explained =
      sandbox.succeed({command(), "explain", "dgesv", "200"}, {{"LD_PRELOAD", ""}}).out;
  CHECK(contains(explained,
                 reasons == "start_not_earned" ? "call number 2 of this kind" : "(" + reasons + ")"));
}

TEST_CASE("Without a usable cuSOLVER, BLAS is still offloaded and abort does not stop the program") {
  NEEDS_DEVICE();
  const LapackSandbox sandbox("mode = \"gpu\"\non_gpu_error = \"abort\"\n");
  for (const char* name : {"libcuda.so.1", "libcublas.so.13"})
    create_symlink(root() / "cudasim" / name, sandbox.folder() / name);
  const auto [name, value, reason] = GENERATE_REF(
      table<std::string, std::string, std::string>({{"LD_LIBRARY_PATH", "", "no_cusolver"},
                                                    {"CUDASIM_SOLVER_ERROR", "7", "no_cusolver"},
                                                    {"CUDASIM_SOLVER_SIZE", "10", "out_of_memory"}}));
  const Variables variables{{name, value.empty() ? sandbox.folder().string() : value}};
  const Words words = in_numpy("n = 20\n" + checked_solve + checked_solve + "a @ a");
  const Outcome outcome = sandbox.succeed(words, variables);
  CHECK(outcome.calls.list("reason") == reason + " " + reason + " mode_gpu");
  CHECK(outcome.calls.list("route") == "cpu cpu gpu");
  CHECK(outcome.cudasim.number("solver_attempts") <= 1);
  CHECK(outcome.err.empty());
  if (!is_sanitized()) {
    Variables plain = variables;
    plain["LD_PRELOAD"] = "";
    CHECK(contains(sandbox.succeed({command(), "doctor"}, plain).out, "LAPACK calls will stay on the CPU"));
  }
  sandbox.write("blasoff.toml", "mode = \"gpu\"\n[lapack]\non_gpu_error = \"abort\"\n");
  CHECK(sandbox.run(words, variables).status == 128 + SIGABRT);
}

TEST_CASE("cuSOLVER is not opened for BLAS, or for routines that are only timed") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox(Variables{{"BLASOFF_MODE", "gpu"}})
                              .succeed(in_numpy("import scipy.linalg\na = random((20, 20)); a @ a; "
                                                "scipy.linalg.ldl(a)\n"
                                                "assert 'cusolver' not in open('/proc/self/maps').read()"));
  CHECK(lapack_rows(outcome).list("routine") == "dsytrf");
  CHECK(lapack_rows(outcome).distinct("reason") == std::set<std::string>{"only_timed"});
  CHECK(!outcome.calls.where("route", "gpu").empty());
}

TEST_CASE("A namesake of a LAPACK routine is left alone, and a probe finds no LAPACK") {
  NEEDS_PLAIN_BUILD();
  const Sandbox sandbox(Variables{{"BLASOFF_MODE", "gpu"}});
  sandbox.write("own.c", "double dgesv_(double x) { return 2 * x; }\n");
  sandbox.write("main.c", R"(#define _GNU_SOURCE
#include <dlfcn.h>
double dgesv_(double);
void dgetrf_(void) __attribute__((weak));
int main(void) { return dgesv_(21) != 42 || dgetrf_ || dlsym(RTLD_DEFAULT, "dpotrf_"); }
)");
  sandbox.succeed({"sh", "-c", "cc -shared -fPIC own.c -o libown.so && cc main.c ./libown.so -ldl -o main"},
                  {{"LD_PRELOAD", ""}});
  CHECK(sandbox.succeed({"./main"}).calls.empty());
}

TEST_CASE("Netlib's LAPACK testers fail nothing more with offload", "[gpu][netlib]") {
  NEEDS_DEVICE();
  const Path folder = netlib("lapack");
  SKIP_UNLESS(exists(folder / "xlintstd"), "liblapack-test is not installed");
  using Run = std::pair<std::string, std::string>;
  std::vector<Run> runs{{"z", "native"}};
  if (!runs_slowly()) runs.emplace_back("d", "emulated");
  if (!runs_slowly() && !is_brief())
    runs.insert(runs.end(), {{"s", "native"}, {"d", "native"}, {"c", "native"}, {"z", "emulated"}});
  const auto [precision, math] = GENERATE_COPY(from_range(runs));
  const LapackSandbox sandbox(
      lapack_on_gpu, {{"BLASOFF_VERIFY", "true"}, {"BLASOFF_MATH", math}, {"CUDASIM_GPU", "rtx5080"}});
  std::set<std::string> offloaded;
  for (const std::string& input :
       {precision + "test.in", std::string("sep.in"), precision + "sg.in", std::string("svd.in")}) {
    CAPTURE(precision, math, input);
    const bool is_linear = input.ends_with("test.in");
    // The brief run keeps the paths that call our routines, and only the first sizes.
    const std::string shorten =
        std::string(
            "/^.(GE|PO|TR|QR) /!{/^[A-Z0-9]{3} +[0-9]+ +List/d}; s/^[0-9]+( +Number of values of [MN]$)/") +
        (input == "svd.in" ? "12" : "4") + "\\1/";
    const std::string text =
        sandbox.succeed({"sed", "-E", is_brief() || runs_slowly() ? shorten : "", folder / input}).out;
    const auto verdicts = [&](const Outcome& outcome) {
      return outcome.out.substr(0, outcome.out.find("Total time used"));
    };
    const Words tester{folder / ((is_linear ? "xlintst" : "xeigtst") + precision)};
    const Path path = sandbox.write("input", text);
    const std::string usual = verdicts(sandbox.succeed(tester, {{"LD_PRELOAD", ""}}, path));
    const Outcome outcome = sandbox.succeed(tester, {}, path);
    CHECK(contains(usual, "passed the threshold"));
    CHECK(verdicts(outcome) == usual);
    CHECK(outcome.err.find("blasoff") == std::string::npos);
    if (!on_real_gpu()) CHECK(!outcome.calls.where("math", math).empty());
    offloaded.merge(outcome.calls.where("route", "gpu").distinct("routine"));
  }
  CHECK(offloaded.size() == 21);
}

TEST_CASE("blasoff bench times LAPACK beside the CPU and a rewritten script") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  Words words{command(), "bench", "--no-machine", "--seconds",    "0",
              "--sizes", "16",    "lapack",       "dgesdd:20x30", "zgesv:20x3"};
  for (const char* routine : {"cgetrs", "zgetri", "spotrs", "zpotri", "dtrtrs", "zheevr", "ssyevx", "chegv",
                              "zgesvd", "zungqr", "dormqr"})
    words.push_back(routine + std::string(":24"));
  const std::string out = Sandbox(Variables{{"LD_PRELOAD", ""}}).succeed(words).out;
  CHECK(contains(out, "blasoff's speed over rewritten: "));
  CHECK(contains(out, "auto's speed over cpu: "));
  CHECK(occurrences(out, "(geometric mean of 18)") == 4);
  CHECK(!contains(out, "WRONG"));
}
