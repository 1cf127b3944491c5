#include "cuda/search.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <ranges>
#include <sstream>
#include <stdexcept>

#include "config/environment.h"

namespace blasoff::cuda {
namespace {

using Paths = std::vector<std::string>;

/// The folders of libraries under a toolkit, a conda environment, the HPC SDK and a folder of wheels.
constexpr std::array layouts{"",
                             "/lib64",
                             "/lib",
                             "/targets/*/lib",
                             "/math_libs/lib64",
                             "/math_libs/*/lib64",
                             "/../../math_libs/*/lib64",
                             "/nvidia/*/lib"};

std::string value_of(const char* name) { return variable(name).value_or(""); }

/// Adds what `pattern` matches under `root`, the highest version first. `root` is taken literally.
void add_matches(Paths& paths, const std::string& root, const std::string& pattern) {
  if (root.empty()) return;
  std::string escaped;
  for (const char c : root) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob((escaped + pattern).c_str(), 0, nullptr, &found) != 0) return;
  for (std::size_t i = found.gl_pathc; i > 0; --i) paths.emplace_back(found.gl_pathv[i - 1]);
}

void add_layouts(Paths& folders, const std::string& root) {
  for (const char* layout : layouts) add_matches(folders, root, layout);
}

/// RPATH, LD_LIBRARY_PATH, RUNPATH and the system's folders, as the program's own `dlopen` takes them.
Paths loaders_folders() {
  const std::unique_ptr<void, int (*)(void*)> program(dlopen(nullptr, RTLD_LAZY), dlclose);
  Dl_serinfo size{};
  if (dlinfo(program.get(), RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector list(size.dls_size / sizeof size + 1, size);
  dlinfo(program.get(), RTLD_DI_SERINFO, list.data());
  const Dl_serpath* first = &list.front().dls_serpath[0];
  Paths folders(size.dls_cnt);
  std::transform(first, first + size.dls_cnt, folders.begin(),
                 [](const Dl_serpath& path) { return path.dls_name; });
  return folders;
}

bool is_same_file(const std::string& x, const char* y) {
  std::array<struct stat, 2> status{};
  return stat(x.c_str(), status.data()) == 0 && stat(y, &status[1]) == 0 &&
         status[0].st_dev == status[1].st_dev && status[0].st_ino == status[1].st_ino;
}

/// Where a running Python would import NVIDIA's wheels from. Asking Python itself would take the GIL.
Paths python_folders() {
  Paths sites;
  auto* version_of = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  if (version_of == nullptr || getauxval(AT_SECURE) != 0) return sites;
  // Each call of that function writes its text anew, into one buffer. So only one of our threads makes it.
  static const std::string& version = *new std::string(version_of());
  const std::string packages = "/lib/python" + version.substr(0, version.find('.', 2)) + "*/*-packages";
  std::istringstream listed(value_of("PYTHONPATH"));
  for (std::string site; std::getline(listed, site, ':');) sites.push_back(site);

  // A virtual environment's python is a link, so only the name that it was started by leads to the
  // environment.
  const auto* executed = std::bit_cast<const char*>(getauxval(AT_EXECFN));
  for (const std::string name :
       {executed != nullptr ? executed : "", static_cast<const char*>(program_invocation_name)}) {
    if (name.find('/') != std::string::npos && is_same_file(name, "/proc/self/exe"))
      add_matches(sites, name.substr(0, name.rfind('/')), "/.." + packages);
  }
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        constexpr std::string_view mark = "-packages/";
        const std::string_view path = object->dlpi_name;
        auto& found = *static_cast<Paths*>(list);
        const std::string_view site = path.substr(0, path.rfind(mark) + mark.size() - 1);
        try {
          if (path.find(mark) != std::string_view::npos && std::ranges::count(found, site) == 0)
            found.emplace_back(site);
        } catch (const std::bad_alloc&) {
          return 1;
        }
        return 0;
      },
      &sites);
  add_matches(sites, value_of("HOME"), "/.local" + packages);
  return sites;
}

/// The folder of the library or the command that holds this code.
std::string own_folder() {
  Dl_info info{};
  link_map* object = nullptr;
  std::vector<char> folder(2 * PATH_MAX);
  if (dladdr1(&layouts, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  if (*object->l_name != '\0') return dlinfo(object, RTLD_DI_ORIGIN, folder.data()) == 0 ? folder.data() : "";
  const std::string program(folder.data(),
                            std::max<ssize_t>(0, readlink("/proc/self/exe", folder.data(), folder.size())));
  return program.substr(0, program.rfind('/'));
}

/// The folders to search, in order. An empty name stands for the loader's own search, with its cache.
Paths usual_folders() {
  Paths folders;
  for (const std::string& site : python_folders()) add_matches(folders, site, "/nvidia/*/lib");
  for (std::string& folder : loaders_folders()) folders.push_back(std::move(folder));
  // pip puts NVIDIA's wheels beside ours, which has its files in blasoff/lib and blasoff/bin.
  for (const char* pattern : {"/../../nvidia/*/lib", "/../lib"}) add_matches(folders, own_folder(), pattern);
  add_layouts(folders, value_of("CONDA_PREFIX"));
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    add_matches(folders, value_of(variable), "/lib/python3*/site-packages/nvidia/*/lib");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "NVHPC_ROOT"})
    add_layouts(folders, value_of(variable));
  folders.emplace_back();
  Paths roots{"/usr/local/cuda", "/opt/cuda"};
  add_matches(roots, "/usr/local", "/cuda-*");
  add_matches(roots, "/opt/nvidia/hpc_sdk", "/Linux_*/*");
  for (const std::string& root : roots) add_layouts(folders, root);
  return folders;
}

/// The folders that hold the libraries of one release. CUDA 12 has a folder for each wheel.
Paths folders_beside(const std::string& folder) {
  Paths folders{folder};
  if (folder.find("/nvidia/") != std::string::npos) add_matches(folders, folder, "/../../*/lib");
  return folders;
}

/// The NVIDIA libraries that `soname` needs, in the order in which they must be opened.
Paths needs_of(const std::string& soname) {
  const std::string major = soname.substr(soname.rfind('.') + 1);
  if (soname.starts_with("libcublas.")) return {"libcublasLt.so." + major};
  // cuSOLVER's major version is one behind the toolkit's, and cuSPARSE's is 12 in both toolkits.
  return {"libnvJitLink.so." + std::to_string(std::stoi(major) + 1), "libcusparse.so.12"};
}

bool is_loaded(const std::string& soname) {
  return dl_iterate_phdr(
             [](dl_phdr_info* object, std::size_t, void* name) {
               const std::string_view path = object->dlpi_name;
               const std::string_view file = path.substr(path.rfind('/') + 1);
               return file.starts_with(*static_cast<const std::string*>(name)) ? 1 : 0;
             },
             const_cast<std::string*>(&soname)) != 0;
}

// RTLD_NOW makes a missing symbol an error now. A lazy lookup would kill the process at its first use.
constexpr int open_flags = RTLD_NOW | RTLD_LOCAL;

/// NVIDIA's libraries find each other by RUNPATH, but LD_LIBRARY_PATH comes before that. So the needed
/// libraries that lie beside this library are opened by path first, and the loader then takes them for their
/// sonames.
void* open_with_own_release(const std::string& folder, const std::string& soname) {
  std::vector<void*> needs;
  for (const std::string& needed : needs_of(soname)) {
    if (is_loaded(needed)) continue;
    Paths files;
    for (const std::string& beside : folders_beside(folder)) add_matches(files, beside, "/" + needed);
    if (!files.empty()) needs.push_back(dlopen(files.front().c_str(), open_flags));
  }
  void* const handle = dlopen((folder + "/" + soname).c_str(), open_flags);
  if (handle != nullptr) return handle;
  const std::string cause = dlerror();
  // The library in the next folder must not be bound to the ones that were opened for this folder.
  for (void* const need : needs | std::views::reverse) {
    if (need != nullptr) dlclose(need);
  }
  throw std::runtime_error(cause);
}

void* open_loaded(std::span<const std::string> sonames) {
  for (const std::string& soname : sonames) {
    if (void* handle = dlopen(soname.c_str(), open_flags | RTLD_NOLOAD)) return handle;
  }
  return nullptr;
}

/// `cause` gets the first reason for which a file that is there could not be loaded.
void* open_in(const Paths& folders, std::span<const std::string> sonames, std::string& cause) {
  for (const std::string& folder : folders) {
    for (const std::string& soname : sonames) {
      if (folder.empty()) {
        if (void* handle = dlopen(soname.c_str(), open_flags)) return handle;
        continue;
      }
      if (access((folder + "/").append(soname).c_str(), F_OK) != 0) continue;
      try {
        return open_with_own_release(folder, soname);
      } catch (const std::runtime_error& error) {
        if (cause.empty()) cause = error.what();
      }
    }
  }
  return nullptr;
}

std::string with_home(const std::string& path) {
  const std::optional<std::string> home = home_in(path);
  return home ? *home + path.substr(1) : path;
}

void note_place(FoundLibrary& found) {
  const link_map* object = nullptr;
  if (found.handle == nullptr || dlinfo(found.handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0)
    return;
  const std::unique_ptr<char, void (*)(void*)> path(realpath(object->l_name, nullptr), std::free);
  found.path = path ? path.get() : object->l_name;
  std::vector<char> folder(2 * PATH_MAX);
  dlinfo(found.handle, RTLD_DI_ORIGIN, folder.data());
  found.folder = folder.data();
}

/// A cuBLASLt that the program has loaded will be bound to any cuBLAS, so only the cuBLAS in the same folder
/// will do.
void* open_beside_loaded_need(std::span<const std::string> sonames) {
  for (const std::string& soname : sonames) {
    FoundLibrary need;
    need.handle = open_loaded(needs_of(soname));
    if (need.handle == nullptr) continue;
    note_place(need);
    if (void* handle = open_in({need.folder}, {&soname, 1}, need.load_error)) return handle;
  }
  return nullptr;
}

}  // namespace

FoundLibrary open_nvidia_library(std::span<const std::string> sonames, const std::string& cuda_path,
                                 bool prefers_first) {
  FoundLibrary found;
  const auto preferred = prefers_first ? sonames.first(1) : sonames;
  found.handle = open_loaded(preferred);
  if (found.handle == nullptr) found.handle = open_beside_loaded_need(preferred);
  if (found.handle == nullptr && !cuda_path.empty()) {
    Paths folders;
    add_layouts(folders, with_home(cuda_path));
    std::string cause;
    found.handle = open_in(folders, sonames, cause);
    if (found.handle == nullptr)
      found.refusal = cause.empty() ? "it is no folder that holds " + sonames.front() : cause;
  }
  if (found.handle == nullptr) found.handle = open_in(usual_folders(), preferred, found.load_error);
  if (found.handle == nullptr && prefers_first) found.handle = open_nvidia_library(sonames, "", false).handle;
  note_place(found);
  return found;
}

FoundLibrary open_companion(const FoundLibrary& first, const std::string& soname,
                            const std::string& cuda_path) {
  FoundLibrary found;
  Paths folders = folders_beside(first.folder);
  add_layouts(folders, with_home(cuda_path));
  found.handle = open_loaded({&soname, 1});
  if (found.handle == nullptr) found.handle = open_in(folders, {&soname, 1}, found.load_error);
  note_place(found);
  return found;
}

bool is_installed(const std::string& soname) {
  if (is_loaded(soname)) return true;
  for (const std::string& folder : loaders_folders()) {
    if (access((folder + "/").append(soname).c_str(), F_OK) == 0) return true;
  }
  std::ifstream cache("/etc/ld.so.cache");
  for (std::string text; std::getline(cache, text, '\0');) {
    if (text.ends_with(soname)) return true;
  }
  return false;
}

}  // namespace blasoff::cuda
