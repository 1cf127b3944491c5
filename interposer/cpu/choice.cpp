#include "cpu/choice.h"

#include <dlfcn.h>

#include <algorithm>
#include <vector>

#include "cpu/recognition.h"
#include "system/task.h"

namespace blasoff::cpu {
namespace {

/// Every BLAS has this routine, so it shows which spellings a library uses.
constexpr std::string_view landmark = "dgemm";

/// All spellings, by their likeness to `like`: itself, then those of its width, and within each group first
/// those of its calling convention.
std::vector<Spelling> spellings_nearest(const Spelling& like) {
  std::vector<Spelling> nearest(spellings.begin(), spellings.end());
  std::ranges::stable_sort(nearest, {}, [&](const Spelling& other) {
    return std::tuple(other.spell(landmark) != like.spell(landmark), other.width != like.width,
                      other.convention != like.convention);
  });
  return nearest;
}

/// Tries the object under each spelling that it has, the nearest to `like` first, until `accept` takes one.
template <class Accept>
std::optional<Library> first_library_in(const link_map* object, const Spelling& like, Accept accept) {
  const loader::LibraryGroup group(object, is_interposer);
  for (const Spelling& spelling : spellings_nearest(like)) {
    const loader::Definition found = group.find(spelling.spell(landmark).data());
    if (!found || !is_blas(found, spelling, landmark, false)) continue;
    Library library(object, spelling);
    if (accept(library)) return library;
  }
  return std::nullopt;
}

/// The paths of the libraries that have this symbol: the first in the importer's scope, or all if `anywhere`.
/// The importer itself does not count, since it may be a shim that is looking for something to forward to.
std::vector<std::string> holders_of(const Spelling& spelling, std::string_view name, const link_map* importer,
                                    bool anywhere) {
  const Spelling::Symbol symbol = spelling.spell(name);
  std::vector<std::string> paths;
  const auto add = [&](const loader::Definition& found) {
    if (!found || found.object == importer || *found.object->l_name == '\0') return;
    if (is_blas(found, spelling, name, false)) paths.emplace_back(found.object->l_name);
  };
  loader::with_objects_held([&] {
    if (!anywhere && loader::position_of(importer) >= 0)
      add(loader::find_for(importer, {symbol.data()}, only_forwards));
    for (const link_map* each = loader::first_object(); anywhere && each != nullptr; each = each->l_next)
      add(loader::definition_in(each, {symbol.data()}, only_forwards));
  });
  return paths;
}

/// The first LP64 library among these files, or else the last that is still loaded. An LP64 library also
/// reads an ILP64 caller's integers rightly, as long as they fit.
std::optional<Library> best_library_among(const std::vector<std::string>& paths, const Spelling& spelling) {
  std::optional<Library> best;
  for (const std::string& path : paths) {
    try {
      best = Library(open_for_good(path.c_str(), RTLD_NOLOAD), spelling);
      if (best->width() == Width::lp64) break;
    } catch (const std::runtime_error&) {
      // Ignored: the library has just been unloaded.
    }
  }
  return best;
}

/// For a symbol that the importer cannot see: a library of the program's that has the symbol, or that is a
/// BLAS under another spelling.
std::optional<Library> programs_nearest(const Spelling& like, std::string_view name,
                                        const link_map* importer) {
  for (const bool anywhere : {false, true}) {
    if (auto exact = best_library_among(holders_of(like, name, importer, anywhere), like)) return exact;
    for (const Spelling& other : spellings_nearest(like)) {
      if (auto near = best_library_among(holders_of(other, landmark, importer, anywhere), other)) return near;
    }
  }
  return std::nullopt;
}

Library systems_own(const Spelling& spelling) {
  for (const char* name : {"libopenblas.so.0", "libblas.so.3"}) {
    try {
      if (auto library = first_library_in(open_for_good(name), spelling, [](const Library&) { return true; }))
        return *library;
    } catch (const std::runtime_error&) {
      // Ignored: this library is not installed.
    }
  }
  return {};
}

/// The width of the integers of a caller that uses this spelling with this library.
Width caller_width(const Spelling& spelling, const Library& library) {
  if (spelling.width != Width::probed) return spelling.width;
  return library.spelling().width == Width::probed ? library.width() : Width::lp64;
}

}  // namespace

const link_map* open_for_good(const char* name, int flags) {
  void* handle = nullptr;
  on_own_thread(
      [&] {
        handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL | flags);
        if (handle != nullptr) return;
        if (const char* error = dlerror()) throw std::runtime_error(error);
      },
      WithNoThread::stay);
  if (handle == nullptr) throw std::runtime_error("it is not loaded");
  return static_cast<const link_map*>(handle);
}

Library configured_library(const std::string& name, const Spelling& spelling, std::optional<Width> width) {
  const link_map* object = open_for_good(name.c_str());
  bool has_blas = false;
  const auto library = first_library_in(object, spelling, [&](const Library& candidate) {
    has_blas = true;
    return !width || candidate.width() == *width;
  });
  if (library) return *library;
  if (has_blas) {
    throw std::runtime_error(width == Width::ilp64
                                 ? "it takes 32-bit integers, and the program passes 64-bit ones"
                                 : "it takes 64-bit integers, and the program passes 32-bit ones");
  }
  throw std::runtime_error(loader::ElfObject(object).soname().starts_with("libblasoff")
                               ? "it is blasoff itself"
                               : "it is not a BLAS");
}

Choice choose_library(const Spelling& spelling, Routine routine, std::string_view name, const Origin& origin,
                      const std::string& configured) {
  Choice choice;
  std::optional<Library> library = origin.provider != nullptr
                                       ? Library(origin.provider, spelling)
                                       : programs_nearest(spelling, name, origin.importer);
  std::optional<Width> width;
  if (library || spelling.width != Width::probed) width = caller_width(spelling, library.value_or(Library()));
  choice.function = origin.function;
  if (!configured.empty()) {
    try {
      library = configured_library(configured, spelling, width);
      choice.function = nullptr;
      choice.is_good = true;
    } catch (const std::runtime_error& cause) {
      choice.refusal = cause.what();
    }
  }
  const auto take = [&](Library chosen) {
    chosen.ask_vendor();
    choice.is_good = choice.is_good ||
                     (chosen.serves(routine) && chosen.vendor().model.kernels == BlasModel::Kernels::tuned);
    choice.library = std::move(chosen);
  };
  if (library) take(*library);
  if (!library || (origin.is_optional && !choice.is_good)) {
    const Library own = choice.library;
    take(systems_own(spelling));
    // If the program's library has this spelling and only lacks the routine, the routine is built from that
    // library's others, as the program itself would do.
    if (own.serves(routine) && own.spelling().spell(landmark) == spelling.spell(landmark))
      choice.library = own;
  }
  choice.path = choice.library.path();
  choice.description = choice.library.vendor().description();
  choice.caller_width = width.value_or(caller_width(spelling, choice.library));
  if (choice.function == nullptr && choice.library.spelling().convention == spelling.convention &&
      choice.library.width() == choice.caller_width) {
    choice.function = choice.library.find(name);
  }
  return choice;
}

}  // namespace blasoff::cpu
