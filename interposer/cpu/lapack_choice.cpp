#include "cpu/lapack_choice.h"

#include <dlfcn.h>

#include <stdexcept>

#include "cpu/recognition.h"

namespace blasoff::cpu {

namespace {

/// Finds a routine that no library in the importer's scope has. A routine that the importer only probes for
/// stays missing, unless Julia's libblastrampoline is loaded and needs a target for its table.
loader::Definition any_lapack(const Spelling& spelling, Routine routine, bool is_optional) {
  const Spelling::Symbol name = spelling.spell(routine.name());
  const char* symbol = name.data();
  std::vector<std::string> paths;
  bool is_wanted = !is_optional;
  loader::with_objects_held([&] {
    for (const link_map* each = loader::first_object(); each != nullptr; each = each->l_next) {
      is_wanted = is_wanted || is_julias_table(loader::ElfObject(each));
      if (*each->l_name != '\0' && loader::definition_in(each, {symbol}, only_forwards))
        paths.emplace_back(each->l_name);
    }
  });
  if (!is_wanted) return {};
  if (!is_optional) paths.insert(paths.end(), {"liblapack.so.3", "libopenblas.so.0"});
  for (const std::string& path : paths) {
    try {
      const loader::Definition found =
          loader::LibraryGroup(open_for_good(path.c_str()), only_forwards).find(symbol);
      if (found && is_lapack(found, spelling, routine)) return found;
    } catch (const std::runtime_error&) {
      // Ignored: this library is not installed, or has just been unloaded.
    }
  }
  return {};
}

/// ilaver writes three integers. If they have 32 bits, the upper half of each 64-bit word is left alone.
std::optional<Width> width_of_lapack(const link_map* provider, const Spelling& spelling,
                                     const Library& blas) {
  if (spelling.width != Width::probed) return spelling.width;
  const loader::Definition ilaver =
      loader::definition_in(provider, {spelling.spell("ilaver").data()}, only_forwards);
  if (!ilaver) return blas.find("isamax") != nullptr ? std::optional(blas.width()) : std::nullopt;
  std::array<std::int64_t, 3> version{-1, -1, -1};
  reinterpret_cast<void (*)(void*, void*, void*)>(ilaver.address)(version.data(), &version[1], &version[2]);
  return version[0] < 0 ? Width::lp64 : Width::ilp64;
}

}  // namespace

Choice choose_lapack(const Spelling& spelling, Routine routine, const Origin& origin) {
  const loader::Definition found = origin.provider != nullptr
                                       ? loader::Definition{origin.provider, nullptr, origin.function}
                                       : any_lapack(spelling, routine, origin.is_optional);
  Choice choice;
  if (!found) return choice;
  choice.function = found.address;
  choice.path = found.object->l_name;
  const Spelling* fortran = fortran_spelling_in(loader::ElfObject(found.object), spelling, routine);
  if (fortran == nullptr) return choice;
  choice.library = Library(found.object, *fortran);
  const bool is_lapacke = spelling.convention == Convention::lapacke;
  choice.fortran_function = is_lapacke ? choice.library.find(routine.name()) : choice.function;
  choice.library.ask_vendor();
  choice.description = choice.library.vendor().description();
  const auto width = width_of_lapack(found.object, *fortran, choice.library);
  choice.caller_width = width.value_or(Width::lp64);
  choice.is_good = width.has_value() && choice.fortran_function != nullptr;
  return choice;
}

}  // namespace blasoff::cpu
