// The workspaces that NVIDIA's own cuSOLVER asks for, against the cost model and against cudasim.
#include <sstream>

#include "support/catch.h"
#include "support/sandbox.h"

using namespace test;

namespace {

struct KernelSizes {
  double asked = 0;
  double expected = 0;
  double matrix = 0;
};

struct SolverSizes {
  int version = 0;
  std::map<std::string, KernelSizes> kernels;
};

SolverSizes sizes_from(const std::string& library, const std::string& kind, Variables variables) {
  variables["LD_PRELOAD"] = "";
  std::istringstream lines(Sandbox().succeed({client("solver_sizes"), library, kind}, variables).out);
  SolverSizes sizes;
  lines >> sizes.version;
  std::string key;
  KernelSizes kernel;
  while (lines >> key >> kernel.asked >> kernel.expected >> kernel.matrix) sizes.kernels[key] = kernel;
  return sizes;
}

/// BLASOFF_TEST_CUSOLVER may name another than the installed toolkit's.
Path real_solver() {
  const char* named = std::getenv("BLASOFF_TEST_CUSOLVER");
  if (named != nullptr) return named;
  const Path newer = Path(CUDA_LIBRARIES) / "libcusolver.so.12";
  return exists(newer) ? newer : Path(CUDA_LIBRARIES) / "libcusolver.so.11";
}

}  // namespace

TEST_CASE("The model and cudasim agree with the workspaces that NVIDIA's cuSOLVER asks for", "[cusolver]") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  SKIP_UNLESS(exists(real_solver()), "NVIDIA's cuSOLVER is not installed");
  const SolverSizes real = sizes_from(real_solver(), "real", {{"LD_LIBRARY_PATH", ""}});
  const std::string soname = "libcusolver.so." + std::to_string(real.version / 10000);
  const SolverSizes simulated = sizes_from(root() / "cudasim" / soname, "simulated",
                                           {{"CUDASIM_SOLVER_VERSION", std::to_string(real.version)}});
  CHECK(real.kernels.size() > 500);
  int refused = 0;
  for (const auto& [key, kernel] : real.kernels) {
    const double own = simulated.kernels.at(key).asked;
    CAPTURE(real.version, key, kernel.asked, kernel.expected, own);
    CHECK(kernel.asked <= kernel.expected);
    CHECK(own <= kernel.expected);
    if (kernel.asked < 0) ++refused;
    if (kernel.asked < 0 || kernel.matrix < 1e8) continue;
    // cudasim has the leading terms. A size that has wrapped round would be far below the matrix's share.
    CHECK(own + kernel.matrix / 3 >= kernel.asked / 3);
    if (contains(key, "orgqr")) CHECK(kernel.asked >= own - 1e3);
    if (contains(key, "gesvd")) CHECK(kernel.asked >= 1e5);
  }
  // The oldest libraries refuse some eigenproblems that later ones take, which is safe.
  CHECK(refused <= (real.version < 110705 ? 60 : 0));
}
