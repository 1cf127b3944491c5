#include "cpu/recognition.h"

#include <algorithm>

namespace blasoff::cpu {

bool is_routine(const loader::Definition& definition) {
  const int type = ELF64_ST_TYPE(definition.symbol->st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC) && !only_forwards(loader::ElfObject(definition.object));
}

bool is_interposer(const loader::ElfObject& object) {
  return object.soname().starts_with("libblasoff.so") || object.soname().starts_with("libnvblas.so");
}

bool is_julias_table(const loader::ElfObject& object) {
  return object.soname().starts_with("libblastrampoline");
}

bool only_forwards(const loader::ElfObject& object) {
  return is_interposer(object) || is_julias_table(object);
}

const Spelling* fortran_spelling_in(const loader::ElfObject& object, const Spelling& spelling,
                                    Routine routine) {
  const auto is_whole_in = [&](const Spelling& fortran) {
    const auto has = [&](std::string_view other) {
      return object.find({fortran.spell(other).data()}) != nullptr;
    };
    if (info_of(routine.family).kind == FamilyKind::linpack)
      return has("dqrdc2") && has("dqrrsd") && has("dqrxb");
    return has("dgecon") && has("dtrtri");
  };
  if (spelling.convention == Convention::fortran) return is_whole_in(spelling) ? &spelling : nullptr;
  const std::string_view prefix = spelling.prefix.data();
  for (const Spelling& each : spellings) {
    const bool is_alike = each.convention == Convention::fortran && each.width == spelling.width &&
                          prefix.substr(0, prefix.find("LAPACKE_")) == each.prefix.data();
    if (is_alike && is_whole_in(each)) return &each;
  }
  return nullptr;
}

bool is_lapack(const loader::Definition& definition, const Spelling& spelling, Routine routine) {
  const loader::ElfObject object(definition.object);
  return is_routine(definition) && fortran_spelling_in(object, spelling, routine) != nullptr;
}

bool is_blas(const loader::Definition& definition, const Spelling& spelling, std::string_view routine,
             bool is_own) {
  const loader::ElfObject object(definition.object);
  if (!is_routine(definition)) return false;

  // Nobody gives an exported function a decorated name such as `dgemm_` or `cblas_dgemm` by chance.
  const bool is_bare = spelling.prefix[0] == '\0' && spelling.suffix[0] == '\0';
  if (!is_bare && !is_own) return true;

  // Otherwise the library must have routines that only a whole BLAS has, or have the Fortran name as an
  // alias.
  const auto has = [&](std::string_view other) {
    return object.find({spelling.spell(other).data()}) != nullptr;
  };
  if (std::ranges::any_of(std::array{"xerbla", "lsame", "isamax", "idamax"}, has)) return true;
  const Elf64_Sym* twin = object.find({spellings.front().spell(routine).data()});
  return is_bare && twin != nullptr && twin->st_value == definition.symbol->st_value;
}

}  // namespace blasoff::cpu
