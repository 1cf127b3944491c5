// CUDA starts beside the program's own work.
#include "support/lapack.h"

using namespace test;

namespace {

/// Each product is predicted to take 0.2 s on the CPU, though it takes next to nothing.
const Variables slow_products{{"BLASOFF_CPU_RATE", "2.7e8"}};
const std::string products = R"(
import os, time
a = random((300, 300))
def multiply(count):
    for _ in range(count): assert np.allclose((a @ a)[0], np.einsum('j,jk', a[0], a))
def wait_for(library):
    deadline = time.time() + 60
    while library not in open('/proc/self/maps').read(): assert time.time() < deadline
)";

}  // namespace

TEST_CASE("CUDA and cuSOLVER start while the calls that wait for them run on the CPU") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const Outcome outcome = Sandbox(slow_products).succeed(in_numpy(products + R"(
multiply(1)
wait_for('libcublas.so')
for _ in range(2): solve(a, a[0])
wait_for('libcusolver.so')
)"));
  CHECK(outcome.calls.list("reason") == "start_not_earned start_not_earned start_not_earned");
  CHECK(outcome.err.empty());
}

TEST_CASE("A thread's routes are the same however long CUDA takes to start", "[threads]") {
  NEEDS_DEVICE();
  const Sandbox sandbox(Variables{{"BLASOFF_CPU_RATE", "1e7"}});
  const Words words{client("random_calls"), "1", "7", "101", "101", "1", "dgemm"};
  for (const char* seconds : {"0", "0.4"})
    CHECK(sandbox.succeed(words, {{"CUDASIM_START", seconds}}).calls.list("route") ==
          "cpu cpu cpu cpu gpu gpu gpu");
}

TEST_CASE("The calls that stay on the CPU do not wait for the driver while it starts") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  // The driver would take longer to start than the test has. The program ends without waiting for it.
  const Outcome outcome = Sandbox(slow_products)
                              .succeed(in_numpy(products + R"(
import signal
signal.alarm(100)
multiply(1)
wait_for('libcuda.so')
time.sleep(0.1)
multiply(1)
solve(a, a[0])
os._exit(0)
)"),
                                       {{"CUDASIM_START", "1000"}});
  CHECK(outcome.calls.list("reason") == "start_not_earned start_not_earned start_not_earned");
}

TEST_CASE("A program that has next to nothing to gain does not start CUDA") {
  NEEDS_DEVICE();
  const Outcome outcome = Sandbox(Variables{{"BLASOFF_CPU_RATE", "1e8"}})
                              .succeed({client("random_calls"), "1", "4", "101", "101", "1", "dgemm"});
  CHECK(outcome.calls.distinct("reason") == std::set<std::string>{"start_not_earned"});
  CHECK(outcome.cudasim.number("calls") == 0);
}

TEST_CASE("A program may exit or fork while CUDA is starting") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  const Sandbox sandbox(slow_products);
  const Variables slow_start{{"CUDASIM_START", "0.2"}};
  CHECK(sandbox.succeed(in_numpy(products + "multiply(1)"), slow_start).err.empty());
  const Outcome outcome = sandbox.succeed(in_numpy(products + R"(
multiply(1)
if os.fork() == 0:
    import decimal
    multiply(6)
    os._exit(0)
assert os.wait()[1] == 0
multiply(6)
)"),
                                          slow_start);
  CHECK(outcome.calls.where("pid", outcome.calls[0]["pid"]).back()["route"] == "gpu");
  CHECK(outcome.calls.where("pid", outcome.calls[1]["pid"]).back()["reason"] == "forked");
}

TEST_CASE("A thin product is priced by the CPU's memory, also when its rate has been tuned") {
  NEEDS_PLAIN_BUILD();
  const Sandbox sandbox(Variables{{"LD_PRELOAD", ""}});
  for (const char* rate : {"auto", "1e11"}) {
    const Words words{command(), "explain", "--gpu", "h100",  "--format",
                      "json",    "dgemm",   "7",     "50000", "256"};
    const Row row(sandbox.succeed(words, {{"BLASOFF_CPU_RATE", rate}}).out);
    // Its flops take 1.8 ms at that rate, and its 100 MB take longer on any machine.
    CHECK(row.number("cpu_seconds") > 3e-3);
  }
}
