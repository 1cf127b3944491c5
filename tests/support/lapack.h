// What the tests of LAPACK share.
#pragma once

#include <algorithm>

#include "support/sandbox.h"

namespace test {

inline const std::string lapack_on_gpu = "threshold = 100000\n[lapack]\nmode = \"gpu\"\n";

/// gpu-check's bundle has the scripts, and runs them with whichever Python has NumPy.
inline Words python_program(const std::string& name, Words words) {
  const Path bundled = root() / name;
  words.insert(words.begin(), {on_real_gpu() ? "python3" : "/usr/bin/python3",
                               exists(bundled) ? bundled.string() : SOURCE_ROOT "/tests/programs/" + name});
  return words;
}

inline Words lapack_calls(const Words& words) { return python_program("lapack_calls.py", words); }

inline Words in_numpy(const std::string& script) {
  return {
      "/usr/bin/python3", "-c",
      "import numpy as np; from numpy.linalg import *\nrandom = np.random.default_rng(1).random\n" + script};
}

struct LapackSandbox : Sandbox {
  explicit LapackSandbox(const std::string& config = lapack_on_gpu, Variables variables = {})
      : Sandbox(std::move(variables)) {
    write("blasoff.toml", config);
  }
};

inline Rows lapack_rows(const Outcome& outcome) {
  Rows rows;
  const std::set<std::string> blas{"gemm", "symm", "hemm", "syrk", "herk", "syr2k", "her2k", "trmm", "trsm"};
  std::ranges::copy_if(outcome.calls, std::back_inserter(rows),
                       [&](const Row& row) { return !blas.contains(row["routine"].substr(1)); });
  return rows;
}

inline const std::string checked_solve =
    "a, b = random((n, n)), random(n)\nassert np.allclose(np.einsum('ij,j', a, solve(a, b)), b)\n";

}  // namespace test
