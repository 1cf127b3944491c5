# A LAPACK routine is declared once, by a line at the end of its group's file in interposer/lapack/routines. This
# turns those lines into the lists that other code needs before it can see the rows: the enum of families, the
# exported names, and the names for Julia.
#
# blasoff_list_lapack_routines(<header> <file>...) writes the header, and sets lapack_names.
function(blasoff_list_lapack_routines header)
  set(space "[ \n]*")
  set(pattern "BLASOFF_(OFFLOADED|LINPACK|TIMED)_ROUTINE\\(${space}([sdcz]+),${space}([a-z0-9]+),${space}([a-z0-9]+),")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(REGEX MATCHALL "${pattern}" rows "${text}")
    foreach(row IN LISTS rows)
      string(REGEX MATCH "${pattern}" row "${row}")
      string(TOLOWER ${CMAKE_MATCH_1} role)
      set(precisions ${CMAKE_MATCH_2})
      set(real ${CMAKE_MATCH_3})
      set(complex ${CMAKE_MATCH_4})
      string(APPEND families " \\\n  X(${real}, ${complex}, ${precisions}, ${role})")
      string(REGEX MATCHALL . letters ${precisions})
      foreach(letter IN LISTS letters)
        set(name ${letter}${real})
        if(letter MATCHES "[cz]")
          set(name ${letter}${complex})
        endif()
        string(TOUPPER ${name} upper_name)
        string(APPEND exports " \\\n  X(${letter}, ${name}, ${upper_name}, ${real}, single)")
        if(role STREQUAL offloaded)
          string(APPEND lapacke " \\\n  X(${letter}, ${name}, ${upper_name}, ${real}, single)")
        endif()
        if(NOT role STREQUAL linpack)
          list(APPEND names ${name})
        endif()
      endforeach()
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${header} @ONLY CONTENT [[
// Made by cmake/lapack_routines.cmake.
#pragma once
#define BLASOFF_LAPACK_FAMILIES(X)@families@
#define BLASOFF_LAPACK_EXPORTS(X)@exports@
#define BLASOFF_LAPACKE_EXPORTS(X)@lapacke@
]])
  list(JOIN names " " names)
  set(lapack_names ${names} CACHE INTERNAL "")
endfunction()
