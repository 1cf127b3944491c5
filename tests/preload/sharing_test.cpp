// Calls from several threads on one GPU at once.
#include "support/catch.h"
#include "support/sandbox.h"
#include "support/text.h"

using namespace test;

TEST_CASE("A short call does not wait for a long one, even one that fills the budget", "[threads]") {
  NEEDS_DEVICE();
  const std::string memory = GENERATE("auto", "128KiB");
  const Sandbox sandbox({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_TILE", "16"}, {"BLASOFF_DEVICE_MEMORY", memory}});
  const Outcome outcome = sandbox.succeed({client("stress"), "short_beside_long"},
                                          {{"BLASOFF_GPU_RATE", "5e6"}, {"CUDASIM_GPU_RATE", "5e6"}});
  CHECK(outcome.calls.list("route") == "gpu gpu gpu gpu");
  CHECK(outcome.calls.list("m") == "8 16 16 160");  // Rows are written as calls end.
  CHECK(outcome.cudasim.number("frees_that_wait") == 0);
}

TEST_CASE("A large call is not starved by small ones", "[threads]") {
  NEEDS_DEVICE();
  const Sandbox sandbox(
      {{"BLASOFF_MODE", "gpu"}, {"BLASOFF_TILE", "32"}, {"BLASOFF_DEVICE_MEMORY", "24KiB"}});
  const Outcome outcome =
      sandbox.succeed({client("stress"), "large_among_small"}, {{"CUDASIM_GPU_RATE", "2e6"}});
  CHECK(outcome.calls.distinct("route") == std::set<std::string>{"gpu"});
  CHECK(outcome.cudasim.number("streams") > 8);  // More than one lease has.
  CHECK(outcome.cudasim.number("peak_device_bytes") <= 24 * 1024);
}

TEST_CASE("Other threads' calls change no bit of a call, however little memory they leave", "[threads]") {
  NEEDS_DEVICE();
  const auto [name, value] = GENERATE(table<std::string, std::string>({{"BLASOFF_DEVICE_MEMORY", "40KiB"},
                                                                       {"CUDASIM_MEMORY", "60000"},
                                                                       {"CUDASIM_PINNED_MEMORY", "600000"},
                                                                       {"CUDASIM_DEVICES", "2"}}));
  CAPTURE(name);
  const Sandbox sandbox({{"BLASOFF_THRESHOLD", "1"}, {"BLASOFF_DEVICES", "all"}, {name, value}});
  const auto run = [&](const char* threads, const char* seed) {
    const Outcome outcome =
        sandbox.succeed({client("random_calls"), "1", std::to_string(amount(12, 2)), "20", "50", threads},
                        {{"CUDASIM_SEED", seed}});
    CHECK(outcome.calls.distinct("route") == std::set<std::string>{"gpu"});
    return outcome.out;
  };
  const std::string digests = run("8", "1");
  CHECK(run("8", "2") == digests);
  CHECK(digests.starts_with(run("1", "3")));
}

TEST_CASE("Threads may share inputs that autopin registers", "[gpu][threads]") {
  NEEDS_DEVICE();
  const Sandbox sandbox({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_AUTOPIN", "true"}, {"BLASOFF_TILE", "4"}});
  const Outcome outcome = sandbox.succeed({client("stress"), "neighbours"}, {{"CUDASIM_GPU_RATE", "2e6"}});
  CHECK(outcome.calls.where("route", "gpu").size() == 64);
}

TEST_CASE("A fault in any CUDA call costs none of several threads its result", "[sweep][threads]") {
  NEEDS_DEVICE();
  using Sweep = std::tuple<std::string, std::string, std::string>;
  const std::vector<Sweep> sweeps{
      {"dsyrk", "delayed", "400"}, {"dtrsm", "sticky", "auto"}, {"dgemm", "once", "600"}};
  const auto [routine, mode, memory] = GENERATE_COPY(from_range(share_of(sweeps, sweeps.size(), 1)));
  CAPTURE(routine);
  const Sandbox sandbox({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_TILE", "4"}, {"BLASOFF_LOG_LEVEL", "off"}});
  const Outcome outcome =
      sandbox.succeed({client("stress"), "fault_sweep", routine, "1", std::to_string(amount(3, 2))},
                      {{"CUDASIM_FAIL", mode}, {"BLASOFF_DEVICE_MEMORY", memory}});
  CHECK(outcome.calls.where("routine", routine).where("route", "recovered").size() > 50);
}

TEST_CASE("A device that hangs under several threads is given up by all", "[threads]") {
  NEEDS_DEVICE();
  const Sandbox sandbox({{"BLASOFF_MODE", "gpu"}, {"BLASOFF_GPU_TIMEOUT", "0.2"}, {"CUDASIM_FAIL", "hang"}});
  const Outcome outcome = sandbox.succeed({client("random_calls"), "1", "6", "20", "40", "6"},
                                          {{"CUDASIM_FAIL_AT", GENERATE("400", "1500")},
                                           {"BLASOFF_TILE", "8"},
                                           {"BLASOFF_DEVICE_MEMORY", "24KiB"}});
  CHECK(!outcome.calls.where("reason", "device_timeout").empty());
  CHECK(!outcome.calls.where("reason", "device_retired").empty());
  CHECK(line_count(outcome.err) == 1);
}

TEST_CASE("A call goes to the CPU if others keep the GPU busy, unless its route is fixed", "[threads]") {
  NEEDS_DEVICE();
  // One call pays for starting CUDA.
  const Sandbox sandbox(
      {{"BLASOFF_CPU_RATE", "1e6"}, {"BLASOFF_GPU_RATE", "3e6"}, {"CUDASIM_GPU_RATE", "5e7"}});
  const auto run = [&](const char* threads, const Variables& variables) {
    return sandbox.succeed({client("random_calls"), "1", "2", "101", "104", threads, "dgemm"}, variables);
  };
  using Reasons = std::set<std::string>;
  const Outcome crowded = run("4", {});
  CHECK(crowded.calls.distinct("reason") == Reasons{"gpu_faster", "gpu_queued"});
  CHECK(crowded.calls.where("reason", "gpu_queued").distinct("route") == Reasons{"cpu"});
  const Outcome alone = run("1", {});
  CHECK(alone.calls.distinct("reason") == Reasons{"gpu_faster"});
  const Outcome reproducible = run("4", {{"BLASOFF_REPRODUCIBLE", "true"}});
  CHECK(reproducible.calls.distinct("reason") == Reasons{"gpu_faster"});
  CHECK(reproducible.out.starts_with(alone.out));
  CHECK(run("4", {{"BLASOFF_THRESHOLD", "100"}}).out == reproducible.out);
}

TEST_CASE("Under reproducible, no thread's calls pay for another's start of CUDA", "[threads]") {
  NEEDS_DEVICE();
  const Sandbox sandbox({{"BLASOFF_CPU_RATE", "5e6"}, {"BLASOFF_REPRODUCIBLE", "true"}});
  const Rows calls = sandbox.succeed({client("random_calls"), "1", "4", "101", "101", "3", "dgemm"}).calls;
  CHECK(calls.where("thread", calls[0]["pid"]).list("reason") ==
        "start_not_earned start_not_earned gpu_faster gpu_faster");
  CHECK(calls.where("reason", "gpu_faster").size() == 10);
}

TEST_CASE("explain gives the tiles and traffic that a rank really has") {
  NEEDS_DEVICE();
  const Sandbox sandbox({{"BLASOFF_MODE", "gpu"},
                         {"CUDASIM_MEMORY", "4000000"},
                         {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
                         {"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}});
  const Row call =
      sandbox.succeed({client("random_calls"), "1", "1", "256", "256", "1", "dgemm"}).calls.at(0);
  REQUIRE(call["tile"] == "[64,64,64]");
  CHECK(contains(sandbox.succeed({command(), "explain", "dgemm", "256"}).out, "tiles      64 x 64 x 64"));
}
