// Telling a BLAS from a library's own function or variable of the same name. Nothing here calls it, or
// allocates.
#pragma once

#include "base/routine.h"
#include "blas/spelling.h"
#include "loader/scopes.h"

namespace blasoff::cpu {

/// blasoff and NVBLAS, which stand in front of a BLAS and are none.
bool is_interposer(const loader::ElfObject& object);
/// A table of pointers, which may lead to us.
bool is_julias_table(const loader::ElfObject& object);
/// Either of those.
bool only_forwards(const loader::ElfObject& object);

/// `is_own`: the reference is from the object that has the definition.
bool is_blas(const loader::Definition& definition, const Spelling& spelling, std::string_view routine,
             bool is_own);

/// Many programs carry a few routines under LAPACK's names, so only those of a whole LAPACK count, and of
/// LINPACK's only R's. LAPACKE counts only inside its LAPACK. A separate one makes calls that we see anyway.
bool is_lapack(const loader::Definition& definition, const Spelling& spelling, Routine routine);

/// How a LAPACK that has this spelling writes its Fortran routines. Null if the object is no whole LAPACK.
const Spelling* fortran_spelling_in(const loader::ElfObject& object, const Spelling& spelling,
                                    Routine routine);

}  // namespace blasoff::cpu
