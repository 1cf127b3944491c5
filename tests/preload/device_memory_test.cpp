// Operands that the program keeps in device or managed memory.
#include "support/catch.h"
#include "support/sandbox.h"

using namespace test;

TEST_CASE("Random calls are right with operands in any mix of memories, at any size", "[gpu]") {
  NEEDS_DEVICE();
  const auto [least, tile, devices] =
      GENERATE(table<std::string, std::string, std::string>({{"1", "5", "1"}, {"0", "auto", "2"}}));
  const Sandbox sandbox({{"PLACES", "ddd,dhh,hhd,mmd,dph,dhm,mdd,phd,dmp,dmm,hdd"},
                         {"BLASOFF_TILE", tile},
                         {"CUDASIM_DEVICES", devices}});
  const Words words{client("random_calls_on_device"), "1", "440", least, least == "0" ? "5" : "14"};
  const Outcome outcome = sandbox.succeed(words);
  CHECK(outcome.calls.where("reason", "device_operand").size() > (least == "0" ? 300 : 439));
  if (!on_real_gpu())
    CHECK(outcome.calls.where("route", "gpu").distinct("devices") ==
          std::set<std::string>{devices == "1" ? "[0]" : "[1]"});
  CHECK(sandbox.succeed(words, {{"BLASOFF_REPORT", ""}, {"BLASOFF_MODE", "cpu"}}).out == outcome.out);
}

TEST_CASE("Managed memory follows the mode and the policy, and falls back to the CPU") {
  NEEDS_DEVICE();
  const auto [settings, reason] = GENERATE(table<Variables, std::string>({
      {{{"BLASOFF_MODE", "cpu"}}, "mode_cpu"},
      {{{"BLASOFF_MODE", "auto"}}, "below_threshold"},
      {{{"BLASOFF_MODE", "gpu"}, {"BLASOFF_TILE", "5"}}, "mode_gpu"},
      {{{"BLASOFF_MODE", "gpu"}, {"CUDASIM_HANDLE_ERROR", "1"}}, "device_error"},
      {{{"BLASOFF_MODE", "gpu"}, {"CUDASIM_CONCURRENT_MANAGED", "0"}}, "managed_memory"},
  }));
  const Sandbox sandbox(Variables{{"PLACES", "mmm,mhh,hhm,mpm"}});
  const Outcome outcome = sandbox.succeed({client("random_calls_on_device"), "1", "40", "1", "14"}, settings);
  CAPTURE(reason, outcome.calls.list("reason"));
  CHECK(outcome.calls.where("reason", reason).size() >= 30);
  CHECK(outcome.calls.where("route", "gpu").empty() == (reason != "mode_gpu"));
}

TEST_CASE("A call waits for the work on the program's default streams") {
  NEEDS_DEVICE();
  const std::string stream = GENERATE("legacy", "per_thread");
  const std::string memory = GENERATE("device", "managed");
  // The link is slow, so the program's upload is still under way when it makes its call.
  const Outcome outcome = Sandbox().succeed({client("cuda_host"), "follows_default_stream", stream, memory},
                                            {{"CUDASIM_LINK_RATE", "1e5"}});
  CHECK(outcome.calls.list("route") == (memory == "device" ? "gpu" : "cpu"));
}

TEST_CASE("A call on device memory does not ruin the capture of a blocking stream") {
  NEEDS_DEVICE();
  CHECK(Sandbox().succeed({client("cuda_host"), "keeps_blocking_capture"}).calls.list("route") == "gpu");
}

TEST_CASE("A device that wakes after a timeout writes nothing of the program's") {
  NEEDS_DEVICE();
  const Sandbox sandbox(
      {{"BLASOFF_THRESHOLD", "50"}, {"BLASOFF_GPU_TIMEOUT", "0.1"}, {"CUDASIM_GPU_RATE", "2e6"}});
  CHECK(sandbox.succeed({client("cuda_host"), "outlives_timeout"}).calls.list("reason") == "device_timeout");
}

TEST_CASE(
    "Small calls ask the driver nothing until the program starts CUDA, and then once for each operand") {
  NEEDS_DEVICE();
  const Outcome outcome =
      Sandbox().succeed({client("cuda_host"), "counts_queries"}, {{"BLASOFF_REPORT", ""}});
  CHECK(outcome.out == "0 3\n");
}

TEST_CASE("Batches may be in device memory too", "[gpu]") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox().succeed({client("batch_calls_on_device"), "1", "40", "6", "9"},
                                            {{"PLACES", "ddd,dhh,hhd,dhm,hdh"}, {"BLASOFF_TILE", "8"}});
  CHECK(outcome.calls.where("reason", "device_operand").where("route", "gpu").size() == 40);
}

TEST_CASE("An iteration on the device moves no bytes, and its threads have their own streams",
          "[gpu][threads]") {
  NEEDS_DEVICE();
  // Paced, so that the threads' calls overlap.
  const Outcome outcome =
      Sandbox().succeed({client("cuda_host"), "iterates_on_device"}, {{"CUDASIM_GPU_RATE", "2e8"}});
  CHECK(outcome.calls.where("route", "gpu").size() == 200);
  CHECK(outcome.calls.sum("bytes_to_device") + outcome.calls.sum("bytes_to_host") == 0);
  if (on_real_gpu()) return;
  CHECK(outcome.cudasim.number("bytes_to_device") ==
        4 * 2 * 40 * 40 * 8);  // The program's own, at the start.
  // Each thread of the program has made one stream itself.
  CHECK(outcome.cudasim.number("streams") > 4 + 1);
  CHECK(outcome.cudasim.number("streams") <= 4 + 4);
  CHECK(outcome.cudasim.number("blocking_streams") == 0);
}

TEST_CASE("Threads that race to their first call both have their device operands noticed") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox().succeed({client("cuda_host"), "races_to_first_call"});
  CHECK(outcome.calls.list("reason") == "device_operand device_operand");
}

TEST_CASE("The small calls of a program that loads no CUDA have no pointer checked, unless it asks") {
  NEEDS_DEVICE();
  const Sandbox sandbox(Variables{{"BLASOFF_THRESHOLD", "19"}});
  const auto queries = [&](const char* checks) {
    const Outcome outcome = sandbox.succeed({client("random_calls"), "1", "300", "10", "22", "1", "dgemm"},
                                            {{"BLASOFF_DEVICE_POINTERS", checks}});
    return outcome.cudasim.number("pointer_queries") /
           static_cast<double>(outcome.calls.where("route", "gpu").size());
  };
  CHECK(queries("never") <= 3);  // Whether the operands are pinned.
  CHECK(queries("auto") <= 5);
  CHECK(queries("always") > 10);
}
