// The kernels that stand in for those with known faults.
#include "blas/workarounds.h"

#include "plan/dry_run.h"
#include "support/catch.h"

using namespace blasoff;

namespace {

std::vector<Call> kernels_for(const Call& call, Version cublas, int capability) {
  std::vector<Call> kernels;
  for_each_sound_kernel(call, cublas, capability, [&](const Call& kernel) { kernels.push_back(kernel); });
  return kernels;
}

}  // namespace

TEST_CASE("A very long product with one column is cut only where cuBLAS has the fault") {
  Call call = at_imaginary_addresses(call_of_shape({}, 10, 1, 7'000'000));
  call.beta = 3;
  CHECK(kernels_for(call, {13, 8, 0}, 120).size() == 1);
  CHECK(kernels_for(call, {13, 6, 0}, 90).size() == 1);
  const std::vector<Call> kernels = kernels_for(call, {13, 6, 0}, 120);
  REQUIRE(kernels.size() == 3);
  CHECK(kernels[0].k + kernels[1].k + kernels[2].k == call.k);
  CHECK(kernels[0].beta == 3.0);
  CHECK(kernels[2].beta == 1.0);
  CHECK(kernels[2].b.data == call.b.at(6'000'000, 0));
}

TEST_CASE("A batch with a shared factor is launched a product at a time only where cuBLAS has the fault") {
  Call call = at_imaginary_addresses(call_of_shape({}, 4, 4, 4, Side::left, 5));
  CHECK(kernels_for(call, {13, 1, 0}, 120).size() == 1);
  call.a.layer_stride = 0;
  CHECK(kernels_for(call, {13, 1, 0}, 120).size() == 5);
  CHECK(kernels_for(call, {13, 0, 0}, 120).size() == 1);
}
