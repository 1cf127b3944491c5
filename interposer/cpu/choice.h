// The CPU BLAS behind one reference: the configured one, the program's own, or the system's.
#pragma once

#include <optional>
#include <string>

#include "cpu/library.h"

namespace blasoff::cpu {

/// What a reference to a BLAS routine would have been bound to without blasoff.
struct Origin {
  const link_map* provider = nullptr;  ///< Null if no library has the symbol.
  void* function = nullptr;
  const link_map* importer = nullptr;  ///< Set if there is no provider.
  /// The importer only asked whether there is such a symbol, and has a way of its own if not.
  bool is_optional = false;

  friend bool operator==(const Origin&, const Origin&) = default;
};

struct Choice {
  Library library;
  /// Takes the caller's arguments as they are. If null, calls go through `library.run`.
  void* function = nullptr;
  /// For LAPACK: `function` itself, or the Fortran routine behind a LAPACKE function.
  void* fortran_function = nullptr;
  Width caller_width = Width::lp64;
  bool is_good = false;     ///< The library was configured, or is a tuned one that serves the routine.
  std::string path;         ///< Of the file that runs the calls.
  std::string description;  ///< The library's vendor and kernel.
  std::string refusal;      ///< Why the configured library is not used, if so.
};

/// Opens a library, and never closes it. `dlopen` runs on one of our threads, so that the caller's `dlerror`
/// is left alone. Throws a `std::runtime_error` with the reason for a failure.
const link_map* open_for_good(const char* name, int flags = 0);

/// Throws the reason for which a library that `cpu_blas` names cannot serve.
Library configured_library(const std::string& name, const Spelling& spelling, std::optional<Width> width);

/// `name` is such as "zgemm3m", and `configured` is the `cpu_blas` setting, or empty.
Choice choose_library(const Spelling& spelling, Routine routine, std::string_view name, const Origin& origin,
                      const std::string& configured);

}  // namespace blasoff::cpu
