#include "plan/start_ledger.h"

#include <random>

#include "support/catch.h"

using namespace blasoff;

TEST_CASE("CUDA starts beside the calls, and only a call that saves more than it waits goes ahead") {
  const Decision tenth{true, Reason::gpu_faster, 0.1, 0.01};
  StartLedger ledger;
  CHECK(ledger.holds_back(tenth));
  CHECK(!ledger.has_begun_cuda());
  CHECK(ledger.holds_back(tenth));
  CHECK(ledger.has_begun_cuda());
  CHECK(!ledger.has_begun_solver());
  CHECK(ledger.calls_held_back(tenth, 1L << 40) == 9);
  CHECK(ledger.pay(tenth) < 1e-9);

  const Decision large{true, Reason::gpu_faster, 3, 1, true};
  CHECK(!ledger.holds_back(large));
  CHECK(std::abs(ledger.pay(large) - solver_start_seconds) < 1e-9);
  CHECK(StartLedger().pay(large) == cuda_start_seconds + solver_start_seconds);
  CHECK(!StartLedger(StartLedger::State::started).holds_back(tenth));
}

TEST_CASE("The start's ledger takes a run of like calls as it takes them one by one") {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit;
  for (int trial = 0; trial < 500; ++trial) {
    StartLedger together;
    StartLedger singly;
    for (int run = 0; run < 6; ++run) {
      const double seconds = 0.5 * std::pow(unit(random), 4) + 1e-4;
      const Decision decision{true, Reason::gpu_faster, seconds, 0.7 * seconds * unit(random),
                              unit(random) < 0.5};
      const auto count = static_cast<std::int64_t>(1 + random() % 40);
      std::int64_t held = 0;
      while (held < count && singly.holds_back(decision)) ++held;
      REQUIRE(together.calls_held_back(decision, count) == held);
      if (held == count) continue;
      // No call waits for longer than it saves.
      CHECK(singly.pay(decision) <= decision.saving());
      together.pay(decision);
    }
  }
}
