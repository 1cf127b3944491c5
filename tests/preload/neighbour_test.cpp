// Sharing the GPU with other processes, and CUDA with the program itself.
#include "support/catch.h"
#include "support/workshop.h"

using namespace test;

namespace {

Words neighbour(Words words) {
  words.insert(words.begin(), {"/usr/bin/python3", SOURCE_ROOT "/tests/programs/neighbours.py"});
  return words;
}

const Variables everything_offloaded{{"BLASOFF_MODE", "gpu"}};
/// With so slow a CPU, the cost model offloads the first product of order 200.
const Variables slow_cpu{{"BLASOFF_CPU_RATE", "1e7"}};

/// Builds a release of cuBLAS and cuBLASLt in a folder. The stand-ins take their routines from cudasim.
void build_release(const Workshop& shop, const std::string& folder, int version,
                   const std::string& extra = "") {
  const std::string define = " -DVERSION=" + std::to_string(version);
  shop.write("lt.c", "unsigned long cublasLtGetVersion(void) { return VERSION; }\n");
  shop.write("blas.c",
             "int cublasGetProperty(int part, int* value) {\n"
             "  *value = (int[]){VERSION / 10000, VERSION / 100 % 100, VERSION % 100}[part];\n"
             "  return 0;\n}\n" +
                 extra);
  const std::string simulator = (root() / "cudasim" / "libcublas.so.13").string();
  shop.succeed({"sh", "-c",
                "mkdir -p " + folder + " && LC_ALL=C sed s/libcublas.so.13/libsimbla.so.13/g " + simulator +
                    " >" + folder + "/libsimbla.so.13"},
               bare);
  const std::string shared = "-fPIC -shared -Wl,--enable-new-dtags" + define;
  shop.compile(shared + " lt.c -Wl,-soname,libcublasLt.so.13 -o " + folder + "/libcublasLt.so.13");
  shop.compile(shared + " blas.c -Wl,-soname,libcublas.so.13 -o " + folder + "/libcublas.so.13 " + folder +
               "/libcublasLt.so.13 " + folder + "/libsimbla.so.13");
}

}  // namespace

TEST_CASE("A device that was busy or full is tried again later") {
  NEEDS_DEVICE();
  const auto [variable, value, work, reason] =
      GENERATE(table<std::string, std::string, std::string, std::string>({
          {"CUDASIM_BUSY", "1", "product", "device_busy"},
          // There is no room for a context, for a cuBLAS handle, and for a cuSOLVER handle.
          {"CUDASIM_TAKEN_MEMORY", "1e12", "product", "out_of_memory"},
          {"CUDASIM_TAKEN_MEMORY", "8.56e9", "product", "out_of_memory"},
          {"CUDASIM_TAKEN_MEMORY", "8.56e9", "solve", "out_of_memory"},
      }));
  const Outcome outcome =
      Sandbox(everything_offloaded).succeed(neighbour({"returns_after", variable, value, work}));
  CAPTURE(value, work, outcome.calls.list("reason"));
  CHECK(outcome.calls.where("reason", reason).size() == 40);
  CHECK(outcome.calls.back()["route"] == "gpu");
  CHECK(outcome.cudasim.number("handle_attempts") < 12);
}

TEST_CASE("Device memory, pinned memory and handles go back within 10 s of the last offload", "[threads]") {
  NEEDS_DEVICE();
  CHECK(Sandbox(everything_offloaded).succeed(neighbour({"idles"})).calls.list("route") == "gpu gpu");
}

TEST_CASE("Turning offload off gives the memory back at once") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox(everything_offloaded).succeed(neighbour({"turns_off"}));
  CHECK(outcome.out == "0 0 0\n");
  CHECK(outcome.calls.list("route") == "gpu gpu");
}

TEST_CASE("A call that waits to free memory holds up no other call", "[threads]") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox(everything_offloaded)
                              .succeed(neighbour({"frees_beside_long_work"}), {{"CUDASIM_GPU_RATE", "1e30"}});
  CHECK(outcome.out == "True\n");
  CHECK(outcome.calls.list("route") == "gpu gpu gpu");
}

TEST_CASE("Processes with no launcher spread over the GPUs that are like the first") {
  NEEDS_DEVICE();
  const Sandbox sandbox(
      {{"BLASOFF_MODE", "gpu"}, {"CUDASIM_DEVICES", "4"}, {"CUDASIM_CAPABILITY", "90,90,86,90"}});
  CHECK(sandbox.succeed(neighbour({"pool", "4"})).calls.list("devices") == "[0] [1] [3] [0]");
  CHECK(sandbox.succeed(neighbour({"pool", "2"}), {{"BLASOFF_DEVICES", "0"}}).calls.list("devices") ==
        "[0] [0]");
}

TEST_CASE("Time for which the process is stopped does not count toward gpu_timeout") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  // The solve takes 1.8 s, of which the process is stopped for 1.5.
  const Sandbox sandbox({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_GPU_TIMEOUT", "1"}, {"CUDASIM_GPU_RATE", "3e6"}});
  CHECK(sandbox.succeed(neighbour({"is_stopped"})).calls.list("route") == "gpu gpu gpu");
}

TEST_CASE("CUDA is not started where workers are likely to need it after a fork") {
  NEEDS_DEVICE();
  const std::string preparation = GENERATE("multiprocessing", "earlier_fork");
  const Outcome outcome = Sandbox(slow_cpu).succeed(neighbour({"forks_workers", preparation}));
  CHECK(outcome.calls.back()["reason"] == "fork_foreseen");
  CHECK(outcome.out == "0\n");
  CHECK(outcome.err.empty());
}

TEST_CASE("A child that cannot start CUDA because of blasoff is told why, and what to do") {
  NEEDS_DEVICE();
  const std::string preparation = GENERATE("nothing", "library", "address", "own_start");
  const Outcome outcome = Sandbox(slow_cpu).succeed(neighbour({"forks_workers", preparation}));
  CAPTURE(preparation, outcome.err);
  CHECK(outcome.calls.list("route") == "gpu");
  CHECK(outcome.out == "3\n");
  const bool is_our_doing = preparation != "own_start";
  CHECK(line_count(outcome.err) == (is_our_doing ? 1 : 0));
  CHECK((contains(outcome.err, "fork") && contains(outcome.err, "spawn")) == is_our_doing);
}

TEST_CASE("A change of CUDA_VISIBLE_DEVICES after our start of CUDA gets one warning") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox(everything_offloaded).succeed(neighbour({"hides_devices_late"}));
  CHECK(line_count(outcome.err) == 1);
  CHECK(contains(outcome.err, "CUDA_VISIBLE_DEVICES has no effect"));
}

TEST_CASE("A missing or broken cuSOLVER is logged, and CUDA is not started for its sake") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const std::string state = GENERATE("missing", "no library", "lacks a symbol", "makes no handle");
  const Workshop shop({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_LOG_LEVEL", "info"}});
  for (const char* name : {"libcuda.so.1", "libcublas.so.13"})
    create_symlink(root() / "cudasim" / name, shop.folder() / name);
  Variables variables{{"LD_LIBRARY_PATH", shop.folder()}};
  if (state == "no library") shop.write("libcusolver.so.12", "a broken download");
  if (state == "lacks a symbol") {
    shop.write("solver.c",
               "void of_newer_cublas(void);\nvoid cusolverDnCreate(void) { of_newer_cublas(); }\n");
    shop.compile("-fPIC -shared -Wl,-z,lazy solver.c -o libcusolver.so.12");
  }
  if (state == "makes no handle") variables = {{"CUDASIM_SOLVER_ERROR", "7"}};
  const Outcome outcome = shop.succeed(neighbour({"solve"}), variables);
  CAPTURE(state, outcome.err);
  CHECK(outcome.calls.list("reason") == "no_cusolver");
  CHECK(occurrences(outcome.err, "usable cuSOLVER") == 1);
  CHECK((outcome.cudasim.number("calls") > 0) == (state == "makes no handle"));
}

TEST_CASE("cuBLAS is loaded with the cuBLASLt of its own release, or not at all") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const Workshop shop(
      {{"BLASOFF_MODE", "gpu"}, {"BLASOFF_LOG_LEVEL", "info"}, {"BLASOFF_CUDA_PATH", "wheel"}});
  build_release(shop, "wheel", 130100);
  build_release(shop, "toolkit", 130000);
  const Variables toolkit_first{{"LD_LIBRARY_PATH", shop.searching(shop.folder() / "toolkit")}};
  const Outcome outcome = shop.succeed(neighbour({"product"}), toolkit_first);
  CHECK(outcome.calls.list("route") == "gpu");
  CHECK(contains(outcome.err, "cuBLAS 13.1.0"));

  // The program has loaded the toolkit's cuBLASLt already.
  Variables preloaded = toolkit_first;
  preloaded["LD_PRELOAD"] = library() + ":toolkit/libcublasLt.so.13";
  CHECK(contains(shop.succeed(neighbour({"product"}), preloaded).err, "cuBLAS 13.0.0"));
  remove(shop.folder() / "toolkit" / "libcublas.so.13");
  CHECK(shop.succeed(neighbour({"product"}), preloaded).calls.list("reason") == "no_cublas");
}

TEST_CASE("A constructor may offload while another thread starts CUDA") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const Workshop shop({{"BLASOFF_MODE", "gpu"}, {"CUDASIM_START", "0.3"}});
  const std::string product = R"(void dgemm_();
static void* product(void* unused) {
  int n = 1;
  double x = 3, one = 1, zero = 0, result = 0;
  dgemm_("N", "N", &n, &n, &n, &one, &x, &n, &x, &n, &zero, &result, &n);
  printf("%g\n", result);
  return 0;
}
)";
  shop.build_library("plugin",
                     "#include <stdio.h>\n" + product +
                         "__attribute__((constructor)) static void begin(void) { product(0); }",
                     "-lblas");
  shop.build_program("#include <pthread.h>\n#include <unistd.h>\n" + product + R"(int main(void) {
  pthread_t thread;
  alarm(20);
  pthread_create(&thread, 0, product, 0);
  usleep(150000);
  return !dlopen("./libplugin.so", RTLD_NOW) || pthread_join(thread, 0);
})",
                     "-lblas -ldl -pthread");
  const Outcome outcome = shop.unchanged();
  CHECK(outcome.out == "9\n9\n");
  CHECK(!outcome.calls.where("route", "gpu").empty());
}
