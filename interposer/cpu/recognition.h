// Telling a BLAS from a library's own function or variable of the same name. Nothing here calls into the
// library, or allocates.
#pragma once

#include "base/routine.h"
#include "blas/spelling.h"
#include "loader/scopes.h"

namespace blasoff::cpu {

/// Whether the object is blasoff or NVBLAS, which stand in front of a BLAS and compute nothing on the CPU.
bool is_interposer(const loader::ElfObject& object);
/// Whether the object is libblastrampoline, a table of pointers that may lead back to blasoff.
bool is_julias_table(const loader::ElfObject& object);
/// Whether the object is an interposer or libblastrampoline.
bool only_forwards(const loader::ElfObject& object);

/// `is_own`: the reference is from the object that has the definition.
bool is_blas(const loader::Definition& definition, const Spelling& spelling, std::string_view routine,
             bool is_own);

/// Many programs carry a few routines under LAPACK's names, so a routine counts only if it is in a whole
/// LAPACK. A LINPACK routine counts only if it is R's. LAPACKE counts only inside its LAPACK, because a
/// separate LAPACKE makes Fortran calls that blasoff sees anyway.
bool is_lapack(const loader::Definition& definition, const Spelling& spelling, Routine routine);

/// How a LAPACK that has this spelling writes its Fortran routines. Null if the object is no whole LAPACK.
const Spelling* fortran_spelling_in(const loader::ElfObject& object, const Spelling& spelling,
                                    Routine routine);

/// Whether it is a function, in a library that does more than pass calls on.
bool is_routine(const loader::Definition& definition);

}  // namespace blasoff::cpu
