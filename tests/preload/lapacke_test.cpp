// LAPACKE, in a library that has its LAPACK too and calls it directly, as OpenBLAS and MKL do.
#include "support/catch.h"
#include "support/lapack.h"
#include "support/workshop.h"

using namespace test;

namespace {

const Path archives = SYSTEM_LIBRARIES;

struct LapackeWorkshop : Workshop {
  LapackeWorkshop() : Workshop({newest_solver}) {
    write("blasoff.toml", lapack_on_gpu);
    compile("-shared -Wl,-Bsymbolic,--whole-archive " + (archives / "liblapacke.a").string() + " " +
            (archives / "liblapack_pic.a").string() +
            " -Wl,--no-whole-archive -lblas -lgfortran -ltmglib -lm -o libboth.so");
  }
};

const std::string solving_program = R"(#include <lapacke.h>
#include <math.h>
int main(void) {
  for (int layout = LAPACK_ROW_MAJOR; layout <= LAPACK_COL_MAJOR; ++layout) {
    double a[] = {4, 1, 2, 3, 9, 1, 0, 2, 7}, b[] = {1, 2, 3};
    static const double factor[] = {2, 0, 0, 0, 2, 0, 0, 0, 2};
    int pivots[3], ldb = layout == LAPACK_ROW_MAJOR ? 1 : 3;
    printf("%d", LAPACKE_dgesv(layout, 3, 1, a, 3, pivots, b, ldb));
    printf(" %d", LAPACKE_dpotrs(layout, 'u', 3, 1, factor, 3, b, ldb));
    printf(" %.12f %.12f %.12f %d\n", b[0], b[1], b[2], pivots[0]);
    a[0] = -1;
    printf("%d", LAPACKE_dpotrf(layout, 'L', 3, a, 3));
    a[4] = NAN;
    printf(" %d", LAPACKE_dgetrf(layout, 3, 3, a, 3, pivots));
    printf(" %d\n", LAPACKE_dgetrf(0, 3, 3, a, 3, pivots));
  }
  double wide[6] = {0};
  return LAPACKE_dgetrf(LAPACK_ROW_MAJOR, 2, 3, wide, 2, (int[2]){0}) != -5;
}
)";

}  // namespace

#define NEEDS_LAPACKE() SKIP_UNLESS(exists(archives / "liblapacke.a"), "liblapacke-dev is not installed")

TEST_CASE("Random LAPACKE calls are offloaded in both layouts, with and without workspaces") {
  NEEDS_DEVICE();
  NEEDS_LAPACKE();
  const LapackeWorkshop workshop;
  for (const char* layout : {"column", "row"}) {
    for (const char* spelling : {"LAPACKE_{}", "LAPACKE_{}_work"}) {
      CAPTURE(layout, spelling);
      const int seeds = amount(8, 1);
      const Rows rows = lapack_rows(workshop.succeed(
          lapack_calls({"random_calls", "1", std::to_string(seeds)}), {{"LAPACK", "./libboth.so"},
                                                                       {"LAYOUT", layout},
                                                                       {"SPELLING", spelling},
                                                                       {"BLASOFF_VERIFY", "true"}}));
      CHECK(rows.size() == seeds * lapack_families);
      CHECK(rows.distinct("route") == std::set<std::string>{"gpu"});
      CHECK(rows.distinct("row_major") == std::set<std::string>{layout[0] == 'r' ? "true" : "false"});
    }
  }
}

TEST_CASE("A C program on LAPACKE gets its usual answers and error codes, also from a read-only factor") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  NEEDS_LAPACKE();
  const LapackeWorkshop workshop;
  workshop.build_program(solving_program, "-lboth");
  const Rows own = lapack_rows(workshop.unchanged());
  CHECK(own.where("route", "gpu").list("symbol") ==
        "LAPACKE_dgesv LAPACKE_dpotrs LAPACKE_dgesv LAPACKE_dpotrs");
  CHECK(own.where("route", "cpu").list("reason") == "nonzero_info not_finite nonzero_info not_finite");
  CHECK(lapack_rows(workshop.unchanged({{"CUDASIM_DEVICES", "0"}})).size() == own.size());

  // A LAPACKE in a library of its own is left alone, and its calls of LAPACK are seen.
  workshop.build_program(solving_program, "-llapacke");
  CHECK(lapack_rows(workshop.unchanged()).where("route", "gpu").list("symbol") ==
        "dgesv_ dpotrs_ dgesv_ dpotrs_");
}

TEST_CASE("A row-major call that falls back to the CPU keeps the GPU's signs") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  NEEDS_LAPACKE();
  const LapackeWorkshop workshop;
  workshop.build_program(R"(#include <lapacke.h>
int main(void) {
  double a[36], w[6];
  for (int i = 0; i < 36; ++i) a[i] = i * i % 7;
  if (LAPACKE_dsyevd(LAPACK_ROW_MAJOR, 'V', 'U', 6, a, 6, w) != 0) return 1;
  for (int i = 0; i < 36; ++i) printf("%.9f ", a[i]);
})",
                         "-lboth");
  const Outcome offloaded = workshop.succeed({"./main"});
  const Outcome fallen_back = workshop.succeed({"./main"}, {{"CUDASIM_BUSY", "1"}});
  CHECK(lapack_rows(offloaded).list("route") == "gpu");
  CHECK(lapack_rows(fallen_back).list("route") == "cpu");
  CHECK(offloaded.out == fallen_back.out);
}
