// Where NVIDIA's libraries are installed.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace blasoff::cuda {

struct FoundLibrary {
  void* handle = nullptr;
  std::string path;
  std::string folder;      ///< In which it was found, before any link is followed.
  std::string refusal;     ///< Why `cuda_path` did not give it, if that is set.
  std::string load_error;  ///< Why a file that is there could not be loaded.
};

/// Opens one of these sonames. It tries a library that is loaded, then `cuda_path`, then where the program
/// would load it from, then the usual places. A process has only one library for each soname, so the program
/// is later handed whichever this picks. The handle is null if there is none.
///
/// With `prefers_first`, the first soname in any place beats the others, unless `cuda_path` has one of them.
FoundLibrary open_nvidia_library(std::span<const std::string> sonames, const std::string& cuda_path,
                                 bool prefers_first);

/// Opens a library of the same toolkit as `first`. It must be loaded already, or lie beside `first` or at
/// `cuda_path`, because a library from elsewhere might be of another release.
FoundLibrary open_companion(const FoundLibrary& first, const std::string& soname,
                            const std::string& cuda_path);

/// Whether the loader would find a file for this soname. Nothing is loaded.
bool is_installed(const std::string& soname);

}  // namespace blasoff::cuda
