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
#include <sstream>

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

std::string value_of(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr ? value : "";
}

/// Adds what `pattern` matches under `root`, the highest version first. `root` is taken literally.
void add_matches(Paths& paths, const std::string& root, const std::string& pattern) {
  if (root.empty()) return;
  std::string escaped;
  for (const char c : root)
    escaped.append(std::string_view("*?[\\").find(c) != std::string_view::npos ? "\\" : "") += c;
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob((escaped + pattern).c_str(), 0, nullptr, &found) != 0) return;
  for (std::size_t i = found.gl_pathc; i-- > 0;) paths.emplace_back(found.gl_pathv[i]);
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

/// Where a running Python would import NVIDIA's wheels from. Asking it would take its lock.
Paths python_folders() {
  Paths sites;
  auto* version_of = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  if (version_of == nullptr || getauxval(AT_SECURE) != 0) return sites;
  const std::string version = version_of();
  const std::string packages = "/lib/python" + version.substr(0, version.find('.', 2)) + "*/*-packages";
  std::istringstream listed(value_of("PYTHONPATH"));
  for (std::string site; std::getline(listed, site, ':');) sites.push_back(site);

  // A virtual environment's program is a link, so only the name that it was started by leads there.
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

/// That of the library or the command which holds this code.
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

/// An empty one stands for the loader's own search, with its cache.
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

/// `cause` gets the first reason for which a file that is there could not be loaded.
void* open_in(const Paths& folders, std::span<const std::string> sonames, int flags, std::string& cause) {
  for (const std::string& folder : folders) {
    for (const std::string& soname : sonames) {
      const std::string path = folder.empty() ? soname : (folder + "/").append(soname);
      if (!folder.empty() && access(path.c_str(), F_OK) != 0) continue;
      if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | flags)) return handle;
      const char* error = dlerror();
      if (cause.empty() && !folder.empty() && error != nullptr) cause = error;
    }
  }
  return nullptr;
}

/// No shell has expanded a config file's path.
std::string with_home(const std::string& path) {
  return path.starts_with("~/") ? value_of("HOME") + path.substr(1) : path;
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

bool is_loaded(const std::string& soname) {
  return dl_iterate_phdr(
             [](dl_phdr_info* object, std::size_t, void* name) {
               const std::string_view path = object->dlpi_name;
               return path.substr(path.rfind('/') + 1).starts_with(*static_cast<const std::string*>(name))
                          ? 1
                          : 0;
             },
             const_cast<std::string*>(&soname)) != 0;
}

}  // namespace

FoundLibrary open_nvidia_library(std::span<const std::string> sonames, const std::string& cuda_path,
                                 bool prefers_first) {
  FoundLibrary found;
  std::string ignored;
  const auto preferred = prefers_first ? sonames.first(1) : sonames;
  found.handle = open_in({""}, preferred, RTLD_NOLOAD, ignored);
  if (found.handle == nullptr && !cuda_path.empty()) {
    Paths folders;
    add_layouts(folders, with_home(cuda_path));
    std::string cause;
    found.handle = open_in(folders, sonames, 0, cause);
    if (found.handle == nullptr)
      found.refusal = cause.empty() ? "it is no folder that holds " + sonames.front() : cause;
  }
  if (found.handle == nullptr) found.handle = open_in(usual_folders(), preferred, 0, ignored);
  if (found.handle == nullptr && prefers_first) found.handle = open_nvidia_library(sonames, "", false).handle;
  note_place(found);
  return found;
}

FoundLibrary open_companion(const FoundLibrary& first, const std::string& soname,
                            const std::string& cuda_path) {
  FoundLibrary found;
  Paths folders{first.folder};
  add_matches(folders, first.folder, "/../../cusolver/lib");  // CUDA 12 has a folder for each wheel.
  add_layouts(folders, with_home(cuda_path));
  found.handle = open_in({""}, {&soname, 1}, RTLD_NOLOAD, found.refusal);
  if (found.handle == nullptr) found.handle = open_in(folders, {&soname, 1}, 0, found.refusal);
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
