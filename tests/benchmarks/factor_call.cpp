// Times one offloaded dpotrf or dgesv.
//
// usage: factor_call dpotrf|dgesv N ROUNDS
// It prints the least seconds. Run it on a cudasim that neither copies nor computes.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

extern "C" {
void dpotrf_(const char* uplo, const int* n, double* a, const int* lda, int* info);
void dgesv_(const int* n, const int* nrhs, double* a, const int* lda, int* pivots, double* b, const int* ldb,
            int* info);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const bool is_cholesky = std::string(argv[1]) == "dpotrf";
  const int n = std::stoi(argv[2]);
  const int one = 1;
  const auto order = static_cast<std::size_t>(n);
  const std::size_t bytes = order * order * sizeof(double);
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return 1;
  // With small pages, the triangle that Cholesky does not use takes no memory.
  madvise(memory, bytes, is_cholesky && n > 32768 ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  auto* a = static_cast<double*>(memory);
  std::vector<double> b(order, 1);
  std::vector<int> pivots(order);
  double least = 1e30;
  // The first round also starts CUDA and takes the memory.
  for (int round = 0; round <= std::stoi(argv[3]); ++round) {
    for (std::size_t col = 0; col < order; ++col) {
      std::fill(a + col * order + (is_cholesky ? col : 0), a + (col + 1) * order, 0);
      a[col * order + col] = 1;
    }
    int info = 0;
    const auto start = std::chrono::steady_clock::now();
    if (is_cholesky) {
      dpotrf_("L", &n, a, &n, &info);
    } else {
      dgesv_(&n, &one, a, &n, pivots.data(), b.data(), &n, &info);
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (info != 0) return 1;
    least = std::min(least, seconds.count());
  }
  std::cout << least << '\n';
}
