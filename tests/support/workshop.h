#pragma once

#include "support/catch.h"
#include "support/sandbox.h"

namespace test {

inline const Variables bare{{"LD_PRELOAD", ""}};

/// Builds C libraries and programs in a sandbox. BLASOFF_TEST_CC may name a compiler for another glibc.
class Workshop : public Sandbox {
 public:
  using Sandbox::Sandbox;

  void compile(const std::string& arguments) const {
    succeed(
        {"sh", "-c",
         "${BLASOFF_TEST_CC:-cc} -O2 -w -D_GNU_SOURCE -L. -Wl,--no-as-needed,-rpath,'$ORIGIN' " + arguments},
        bare);
  }

  void build_library(const std::string& name, const std::string& source,
                     const std::string& flags = "") const {
    write(name + ".c", source);
    compile("-fPIC -shared " + name + ".c -o lib" + name + ".so " + flags);
  }

  void build_program(const std::string& source, const std::string& flags = "") const {
    write("main.c", "#include <dlfcn.h>\n#include <stdio.h>\n" + source);
    compile("main.c -o main " + flags);
  }

  /// What the program prints, which must be the same without the preload.
  Outcome unchanged(const Variables& variables = {}) const {
    Outcome outcome = succeed({"./main"}, variables);
    CHECK(outcome.out == succeed({"./main"}, bare).out);
    CHECK(outcome.err.empty());
    return outcome;
  }
};

}  // namespace test
