// Heavy routines that stay on the CPU. They are timed, so that a report accounts for the whole run.
#include "lapack/row.h"

namespace blasoff::lapack {
namespace {

/// Only its flags and extents are read. The rest is passed on, and so needs only the right count.
class Timed final : public Row {
 public:
  struct Shape {
    std::array<Parameter, 8> first;  ///< Up to the last extent. The rest of the array is `other`.
    std::size_t first_count;
  };
  constexpr Timed(Signature (*signature)(Precision), double flops_per_volume)
      : signature_(signature), flops_per_volume_(flops_per_volume) {}

  Signature signature(Precision precision) const override { return signature_(precision); }
  void shape(Problem& /*p*/) const override {}
  EffortFit effort(const Problem& p) const override { return {flops_per_volume_ * p.volume(), 1.5, 30}; }

 private:
  Signature (*signature_)(Precision);
  double flops_per_volume_;
};

Signature geev(Precision p) {
  using enum Parameter;
  return {p, {job, job_v, n, a, lda, w, wi, u, ldu, vt, ldvt, work, lwork, rwork}};
}
Signature gelsd(Precision p) {
  using enum Parameter;
  return {p, {m, n, nrhs, a, lda, b, ldb, w, rcond, rank, work, lwork, rwork, iwork}};
}
Signature sytrf(Precision p) {
  using enum Parameter;
  return {p, {uplo, n, a, lda, ipiv, work, lwork}};
}

}  // namespace

BLASOFF_TIMED_ROUTINE(sdcz, geev, geev, Timed(geev, 25))
BLASOFF_TIMED_ROUTINE(sdcz, gelsd, gelsd, Timed(gelsd, 3))
BLASOFF_TIMED_ROUTINE(sdcz, sytrf, sytrf, Timed(sytrf, 0.33))
BLASOFF_TIMED_ROUTINE(cz, hetrf, hetrf, Timed(sytrf, 0.33))

}  // namespace blasoff::lapack
