// What the library finds out about the machine: where cuBLAS is, and how fast the link and the CPU are.
#include "support/catch.h"
#include "support/sandbox.h"

using namespace test;

namespace {

/// A sandbox in which the loader finds cudasim's driver, but not its cuBLAS.
class WithDriverOnly : public Sandbox {
 public:
  WithDriverOnly() : Sandbox({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_LOG_LEVEL", "info"}}) {
    create_directory(folder() / "driver");
    create_symlink(root() / "cudasim/libcuda.so.1", folder() / "driver/libcuda.so.1");
  }
  Path add_cublas(const std::string& name) const {
    create_directories(folder() / name);
    copy(root() / "cudasim/libcublas.so.13", folder() / name);
    return folder() / name;
  }
  /// The folder of the cuBLAS that the program's calls were offloaded to.
  std::string cublas_used(const Words& words, Variables variables) const {
    variables["LD_LIBRARY_PATH"].insert(0, (folder() / "driver:").string());
    const Outcome outcome = succeed(words, variables);
    CAPTURE(outcome.err);
    REQUIRE(outcome.calls.distinct("route") == std::set<std::string>{"gpu"});
    const std::string lead = " from " + folder().string() + "/";
    const std::size_t first = outcome.err.find(lead) + lead.size();
    return outcome.err.substr(first, outcome.err.find("/libcublas", first) - first);
  }
};

const Words one_product{client("random_calls"), "1", "1", "9", "9"};

double predicted_cpu_rate(const Outcome& outcome) {
  return outcome.calls.sum("flops") / outcome.calls.sum("predicted_cpu_seconds");
}

/// Runs a program that sees a folder of the sandbox in place of one of the system's.
Words with_mount(const Path& ours, const std::string& systems, const Words& program) {
  Words words{"unshare", "-rm", "sh", "-c", R"(mount --bind "$0" "$1" && shift && exec "$@")", ours, systems};
  words.insert(words.end(), program.begin(), program.end());
  return words;
}

}  // namespace

#define NEEDS_MOUNTS()                                                                   \
  NEEDS_PLAIN_BUILD();                                                                   \
  SKIP_UNLESS(Sandbox().run(with_mount("/tmp", "/sys/fs/cgroup", {"true"})).status == 0, \
              "this user may not make a mount namespace")

TEST_CASE("cuBLAS is found in a toolkit, a conda environment, the HPC SDK and at cuda_path") {
  NEEDS_DEVICE();
  const auto [variable, value, place] = GENERATE(table<std::string, std::string, std::string>({
      {"BLASOFF_CUDA_PATH", "a [b]*", "a [b]*"},
      {"BLASOFF_CUDA_PATH", "toolkit", "toolkit/lib64"},
      {"BLASOFF_CUDA_PATH", "toolkit", "toolkit/targets/sbsa-linux/lib"},
      {"BLASOFF_CUDA_PATH", "sdk", "sdk/math_libs/13.0/lib64"},
      {"CONDA_PREFIX", "conda", "conda/lib"},
      {"VIRTUAL_ENV", "venv", "venv/lib/python3.12/site-packages/nvidia/cu13/lib"},
      {"NVHPC_ROOT", "sdk", "sdk/math_libs/lib64"},
      {"CUDA_HOME", "toolkit", "toolkit/lib64"},
  }));
  const WithDriverOnly sandbox;
  sandbox.add_cublas(place);
  Variables variables{{variable, sandbox.folder() / value}};
  variables.insert({"CUDA_HOME", ""});
  CHECK(sandbox.cublas_used(one_product, variables) == place);
}

TEST_CASE("A loaded cuBLAS comes first, then cuda_path, then the one that the program would load") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const WithDriverOnly sandbox;
  sandbox.succeed({"gcc", SOURCE_ROOT "/examples/matmul.c", "-lblas", "-lm",
                   "-Wl,--enable-new-dtags,-rpath,$ORIGIN/runpath"});
  sandbox.add_cublas("runpath");
  sandbox.add_cublas("conda/lib");
  Variables variables{{"CONDA_PREFIX", sandbox.folder() / "conda"}};
  const auto used = [&] { return sandbox.cublas_used({"./a.out", "9"}, variables); };
  CHECK(used() == "runpath");
  variables["LD_LIBRARY_PATH"] = sandbox.add_cublas("searched");
  CHECK(used() == "searched");
  variables["BLASOFF_CUDA_PATH"] = "/no/such/folder";
  CHECK(used() == "searched");
  variables["BLASOFF_CUDA_PATH"] = sandbox.add_cublas("named");
  CHECK(used() == "named");
  variables["LD_PRELOAD"] = library() + ":" + (sandbox.add_cublas("loaded") / "libcublas.so.13").string();
  CHECK(used() == "loaded");

  const Outcome outcome =
      Sandbox().succeed(one_product, {{"BLASOFF_MODE", "gpu"}, {"BLASOFF_CUDA_PATH", "/no/such/folder"}});
  CHECK(outcome.err.starts_with(
      "blasoff: warning: BLASOFF_CUDA_PATH: cuda_path \"/no/such/folder\" is not used"));
}

TEST_CASE("Python gets the cuBLAS of its own wheels, which a later import expects") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const WithDriverOnly sandbox;
  SKIP_UNLESS(sandbox.run({"/usr/bin/python3", "-c", "import numpy"}).status == 0, "NumPy is not installed");
  sandbox.succeed({"/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", "venv"});
  const std::string version =
      std::filesystem::directory_iterator(sandbox.folder() / "venv/lib")->path().filename();
  const std::string wheel =
      "venv/lib/" + version + "/site-packages/nvidia/" + GENERATE("cu13", "cublas") + "/lib";
  sandbox.add_cublas(wheel);
  const Words words{"venv/bin/python", "-c", "import numpy; numpy.ones((9, 8)) @ numpy.ones((8, 9))"};
  CHECK(sandbox.cublas_used(words, {{"LD_LIBRARY_PATH", sandbox.add_cublas("system")}}) == wheel);
}

TEST_CASE("The link's rate follows its generation and width, and staging keeps near the GPU") {
  NEEDS_DEVICE();
  NEEDS_MOUNTS();
  const Sandbox sandbox(Variables{{"BLASOFF_STAGING_THREADS", "16"}});
  sandbox.write("pci/port/max_link_speed", "16.0 GT/s PCIe\n");
  for (const auto& [name, text] : {std::pair{"max_link_speed", "32.0 GT/s PCIe"},
                                   {"current_link_speed", "2.5 GT/s PCIe"},  // It is idle.
                                   {"current_link_width", "4"},
                                   {"numa_node", "0"},
                                   {"local_cpulist", "1,5000-5003"}})
    sandbox.write(std::string("pci/port/gpu/") + name, text + std::string("\n"));
  create_directory_symlink("port/gpu", sandbox.folder() / "pci/cda5:a0:00.0");
  const auto run = [&](const Words& words, const Variables& variables = {}) {
    return sandbox.succeed(with_mount(sandbox.folder() / "pci", "/sys/bus/pci/devices", words), variables)
        .out;
  };
  CHECK(contains(run({command(), "explain", "dgemm", "99"}), "link 6 GB/s"));
  CHECK(contains(run({command(), "doctor"}), "PCIe 4 x4"));
  // Grace Hopper's link is not the PCIe one that the system lists.
  CHECK(contains(run({command(), "explain", "dgemm", "99"}, {{"CUDASIM_COHERENT", "1"}}), "link 50 GB/s"));
  SKIP_UNLESS(sandbox.succeed({"taskset", "-c", "0,1", "nproc"}, {{"OMP_NUM_THREADS", ""}}).out == "2\n",
              "needs processors 0 and 1");
  CHECK(run({"taskset", "-c", "0,1", client("lifecycle"), "lists_processors"},
            {{"BLASOFF_MODE", "gpu"}, {"BLASOFF_STAGING_THREADS", "2"}}) == "0-1 1 ");
}

TEST_CASE("The first large product on the reference BLAS is offloaded by default") {
  NEEDS_DEVICE();
  const Sandbox sandbox;
  // The device only pretends, which the client does not check.
  const Variables slow{{"LD_LIBRARY_PATH", sandbox.searching(netlib())}, {"CUDASIM_HOLLOW", "4096"}};
  CHECK(sandbox.succeed({client("stress"), "unchecked", "1500"}, slow).calls.list("reason") == "gpu_faster");
  CHECK(sandbox.succeed({client("stress"), "unchecked", "1500"}).calls.list("reason") == "start_not_earned");
}

TEST_CASE("The CPU's rate follows its BLAS's kernels and threads, and the cgroup's quota") {
  NEEDS_MOUNTS();
  const Sandbox sandbox({{"OPENBLAS_NUM_THREADS", "2"}, {"OMP_NUM_THREADS", ""}});
  SKIP_UNLESS(std::stoi(sandbox.succeed({"nproc"}).out) > 1 && contains(read_file("/proc/cpuinfo"), " avx2"),
              "needs two processors with AVX2");
  SKIP_UNLESS(std::stoi(sandbox.succeed({"nproc"}).out) > 2 ||
                  sandbox.run({"cat", "/sys/devices/system/cpu/smt/active"}).out != "1\n",
              "needs two cores, and these two processors share one");
  const auto rate = [&](const Words& words, Variables variables) {
    variables.insert({"OPENBLAS_CORETYPE", "Haswell"});
    // In cores of 256 bits, each of which the model takes for about 35 GFLOP/s at this size.
    return std::round(predicted_cpu_rate(sandbox.succeed(words, variables)) / 3.5e9) / 10;
  };
  const auto is_about = [](double cores, double expected) { return std::abs(cores / expected - 1) < 0.2; };
  const Words product{client("stress"), "unchecked", "600"};
  CHECK(is_about(rate(product, {}), 2));
  CHECK(is_about(rate(product, {{"OPENBLAS_CORETYPE", "Prescott"}}), 1));
  CHECK(is_about(rate(product, {{"OPENBLAS_NUM_THREADS", ""}, {"GOTO_NUM_THREADS", "1"}}), 1));
  CHECK(rate(product, {{"LD_LIBRARY_PATH", netlib()}}) == 0.1);
  if (exists(Path(SYSTEM_LIBRARIES) / "libgslcblas.so.0"))
    CHECK(rate(product, {{"BLASOFF_CPU_BLAS", "libgslcblas.so.0"}}) == 0.1);
  sandbox.write("2/cpu.max", "100000 100000\n");
  sandbox.write("1/cpu/cpu.cfs_quota_us", "50000\n");
  sandbox.write("1/cpu/cpu.cfs_period_us", "50000\n");
  sandbox.write("none/cpu.max", "max 100000\n");
  const std::string groups = read_file("/proc/self/cgroup");
  const auto under = [&](const char* name) {
    return rate(with_mount(sandbox.folder() / name, "/sys/fs/cgroup", product), {});
  };
  CHECK(is_about(under("none"), 2));
  if (contains(groups, "0::")) CHECK(is_about(under("2"), 1));
  if (contains(groups, ":cpu:") || contains(groups, ":cpu,")) CHECK(is_about(under("1"), 1));
}

TEST_CASE("With no driver, a call that would gain says so, and stops nothing") {
  const Sandbox sandbox({{"LD_LIBRARY_PATH", ""}, {"BLASOFF_CPU_RATE", "1e9"}});
  const Words words{client("stress"), "unchecked", "200"};
  SKIP_UNLESS(sandbox.succeed(words, {{"BLASOFF_MODE", "gpu"}}).calls.list("reason") == "no_driver",
              "there is a driver, or no CUDA in the build");
  CHECK(sandbox.succeed(words, {{"BLASOFF_ON_GPU_ERROR", "abort"}}).calls.list("reason") == "no_driver");
}
