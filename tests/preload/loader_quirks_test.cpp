// Corners of glibc, the linker and the compiler that the binding of references must survive.
#include <elf.h>

#include <fstream>
#include <sstream>

#include "support/catch.h"
#include "support/workshop.h"

using namespace test;

namespace {

/// A library with just enough to be taken for a BLAS. Its dgemm prints its name.
void build_blas(const Workshop& shop, const std::string& name) {
  shop.build_library(
      name, "#include <stdio.h>\nvoid xerbla_(void) {}\nvoid dgemm_(void) { puts(\"" + name + "\"); }\n");
}

const std::string calls_dgemm = R"(void dgemm_();
void use(void) {
  int n = 1;
  double x = 1, y = 1;
  dgemm_("N", "N", &n, &n, &n, &x, &x, &n, &x, &n, &x, &y, &n);
}
)";

/// A program that opens each plugin that it is given and calls it. A name with a plus is only opened,
/// globally.
const std::string opens_plugins = R"(int main(int count, char** names) {
  for (int i = 1; i < count; ++i) {
    void* plugin = names[i][0] == '+' ? dlopen(names[i] + 1, RTLD_NOW | RTLD_GLOBAL) : dlopen(names[i], RTLD_NOW);
    if (names[i][0] != '+') ((void (*)(void))dlsym(plugin, "use"))();
  }
})";

/// Gives every JUMP_SLOT relocation an addend, as `ld -z mark-plt` does.
void mark_plt(const Path& path) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto read = [&](std::size_t offset, auto& value) {
    file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value);
  };
  Elf64_Ehdr header{};
  read(0, header);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section{};
    read(header.e_shoff + index * sizeof section, section);
    for (std::size_t at = 0; section.sh_type == SHT_RELA && at < section.sh_size; at += sizeof(Elf64_Rela)) {
      Elf64_Rela relocation{};
      read(section.sh_offset + at, relocation);
      if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_JUMP_SLOT) relocation.r_addend = 0x1030;
      file.seekp(static_cast<std::streamoff>(section.sh_offset + at));
      file.write(reinterpret_cast<const char*>(&relocation), sizeof relocation);
    }
  }
}

}  // namespace

TEST_CASE("The addend of a JUMP_SLOT is ignored, as glibc ignores it") {
  NEEDS_PLAIN_BUILD();
#ifndef __x86_64__
  SKIP_UNLESS(false, "only x86-64 has such addends");
#endif
  const Workshop shop;
  build_blas(shop, "own");
  shop.build_library("plugin", calls_dgemm, "-lown -Wl,-z,now");
  mark_plt(shop.folder() / "libplugin.so");
  shop.build_program("void use(void);\nint main(void) { use(); }", "-lplugin");
  const Outcome outcome = shop.unchanged();
  CHECK(outcome.out == "own\n");
  CHECK(outcome.calls.size() == 1);
}

TEST_CASE("A library that is opened after a dlmopen is bound like any other", "[glibc]") {
  NEEDS_PLAIN_BUILD();
  const Workshop shop;
  build_blas(shop, "own");
  build_blas(shop, "other");
  shop.build_library("variable", "int dgemm = 7;\nint value(void) { return dgemm; }\n");
  shop.build_library("apart", "", "-lown -lother");
  shop.build_program(R"(int main(void) {
  if (!dlmopen(LM_ID_NEWLM, "./libapart.so", RTLD_NOW)) return 1;
  printf("%d\n", ((int (*)(void))dlsym(dlopen("./libvariable.so", RTLD_NOW), "value"))());
})",
                     "-ldl");
  CHECK(shop.unchanged().out == "7\n");
}

TEST_CASE("With a glibc whose layout is unknown, no library is guessed to be global", "[glibc]") {
  NEEDS_PLAIN_BUILD();
  const Workshop shop;
  // blasoff takes the first `_rtld_global` in a library named like the loader, and finds nonsense in this
  // one.
  shop.write("fake.map", "FAKE { _rtld_global; };\n");
  shop.build_library("fake", "char _rtld_global[4096];\n",
                     "-Wl,-soname,ld-fake.so,--version-script=fake.map");
  const Variables unknown{{"LD_PRELOAD", library() + ":./libfake.so"}};
  for (const std::string name : {"first", "second"}) {
    build_blas(shop, name);
    shop.build_library(name + "_user", calls_dgemm, "-l" + name);
  }
  shop.build_program(opens_plugins, "-ldl");

  const Outcome local = shop.succeed({"./main", "./libfirst_user.so", "./libsecond_user.so"}, unknown);
  CHECK(local.out == "first\nsecond\n");
  // The first plugin's reference has only one place to lead to, so it is still served.
  CHECK(local.calls.size() == 1);
  CHECK(occurrences(local.err, "layout is not recognised") == 1);
  CHECK(shop.succeed({"./main", "+./libfirst.so", "./libsecond_user.so"}, unknown).out == "first\n");
}

TEST_CASE("blasoff doctor says so if glibc's layout is unknown") {
  NEEDS_PLAIN_BUILD();
  const Workshop shop;
  shop.write("fake.map", "FAKE { _rtld_global; };\n");
  shop.build_library("fake", "char _rtld_global[4096];\n",
                     "-Wl,-soname,ld-fake.so,--version-script=fake.map");
  CHECK(contains(shop.run({command(), "doctor"}, {{"LD_PRELOAD", "./libfake.so"}}).out, "is not recognised"));
  CHECK(!contains(shop.run({command(), "doctor"}, bare).out, "is not recognised"));
}

TEST_CASE("A batch of no groups may have null arrays") {
  NEEDS_PLAIN_BUILD();
  const Workshop shop;
  shop.build_library("own", "#include <stdio.h>\nvoid xerbla_(void) {}\nvoid dgemm_batch_(void) {}\n");
  shop.build_program(R"(void dgemm_batch_();
int main(void) {
  void* null = 0;
  for (int call = 0; call < 3; ++call)
    dgemm_batch_(null, null, null, null, null, null, null, null, null, null, null, null, null, &(long){0}, null);
  puts("done");
})",
                     "-lown");
  CHECK(shop.unchanged({{"BLASOFF_REPORT", ""}}).out == "done\n");
}

TEST_CASE("A small call's scalars survive whatever the routing does to the floating-point registers") {
  NEEDS_DEVICE();
  NEEDS_PLAIN_BUILD();
  // The driver's pointer query runs between the stub and the BLAS, and this one uses the registers.
  const Workshop shop;
  shop.build_library("cuda", R"(__attribute__((noipa)) double mix(double x, double y) { return x * y; }
int cuInit(unsigned flags) { return 0; }
int cuPointerGetAttributes(void) { return mix(0.0, 0.5); }
)",
                     "-Wl,-soname,libcuda.so.1 && mv libcuda.so libcuda.so.1");
  shop.build_program(
      R"(void cblas_dgemm(int, int, int, int, int, int, double, double*, int, double*, int, double, double*, int);
int cuInit(unsigned);
int main(void) {
  double x = 2, c = 1;
  cuInit(0);
  for (int call = 0; call < 3; ++call) cblas_dgemm(102, 111, 111, 1, 1, 1, 3.0, &x, 1, &x, 1, 5.0, &c, 1);
  printf("%g\n", c);
})",
      "-l:libcuda.so.1 -lblas");
  CHECK(shop.unchanged({{"BLASOFF_REPORT", ""}, {"LD_LIBRARY_PATH", shop.folder()}}).out == "497\n");
}
