// What kind of BLAS a library is, by its own account.
#pragma once

#include <string>

#include "hardware/models.h"
#include "loader/library_group.h"

namespace blasoff::cpu {

struct Vendor {
  std::string name = "of unknown make";
  std::string kernel{};  ///< Empty unless the library tells.
  BlasModel model{};
  int (*count_threads)() = nullptr;

  std::string description() const { return name + (kernel.empty() ? "" : ", kernel " + kernel); }
  /// `model` with the number of threads that the library has now, which a program may change.
  BlasModel current_model() const;
};

/// `path` is the file that holds the routines.
Vendor vendor_of(const loader::LibraryGroup& library, const std::string& path);

/// What a `description` tells of a library's kernels. A report has only that text.
BlasModel model_described_by(const std::string& description);

}  // namespace blasoff::cpu
