// An ordinary BLAS program: it multiplies two matrices a few times, and checks the result.
//
// Usage: matmul [N [RUNS]]
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  const long n = argc > 1 ? strtol(argv[1], NULL, 10) : 2000;
  const long runs = argc > 2 ? strtol(argv[2], NULL, 10) : 3;
  double* a = n > 0 && n < 100000 ? malloc(3 * sizeof(double) * n * n) : NULL;
  if (a == NULL) {
    fputs("matmul: N must be a positive size that fits in memory\n", stderr);
    return 2;
  }
  double* b = a + n * n;
  double* c = b + n * n;
  for (long i = 0; i < 2 * n * n; ++i) a[i] = (double)(i * 7919 % 1009) / 1009;

  for (int run = 1; run <= runs; ++run) {
    const int size = (int)n;
    const double start = now();
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, a, size, b, size, 0, c, size);
    const double seconds = now() - start;
    printf("run %d: %.4f s, %.0f GFLOP/s\n", run, seconds, 2e-9 * size * size * size / seconds);
    fflush(stdout);
  }

  double error = 0;
  for (long i = 0; i < n; i += 1 + n / 50) {
    const double expected = cblas_ddot((int)n, a + i, (int)n, b + i * n, 1);
    error += fabs(c[i + i * n] - expected) / (1 + expected);
  }
  free(a);
  puts(error < 1e-11 ? "the result is right" : "the result is WRONG");
  return error < 1e-11 ? 0 : 1;
}
