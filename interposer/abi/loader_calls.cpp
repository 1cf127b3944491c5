#include "abi/loader_calls.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>

#include "abi/references.h"
#include "config/environment.h"
#include "cpu/recognition.h"
#include "loader/dependencies.h"
#include "system/task.h"

namespace blasoff {
namespace {

using Dlsym = void*(void*, const char*);
using loader::Definition;

/// A BLAS, or a shim for one, looks for routines to forward to, and must not be led back to itself.
bool has_routines_like(Export symbol, const link_map* asker) {
  const loader::ElfObject object(asker);
  if (cpu::only_forwards(object)) return false;
  for (std::size_t index = 0; index < (symbol.is_of_lapack() ? Export::count : Export::first_of_lapack);
       ++index) {
    if (object.find({Export{index}.symbol().data()}) != nullptr) return true;
  }
  return false;
}

bool wraps_handle_lookups() {
  const char* value = secure_getenv(handle_lookups_variable);
  return value != nullptr && std::string_view(value) == "1";
}

class Lookup {
 public:
  Lookup(Dlsym* dlsym, Export symbol, const Frame& frame)
      : dlsym_(dlsym), symbol_(symbol), handle_(frame.word<void*>(0)), name_(frame.word<const char*>(1)) {
    const link_map* asker = loader::object_holding(frame.return_address());
    asker_ = asker != nullptr ? asker : loader::first_object();
  }

  /// Nothing, if the loader's own answer is the one to give.
  std::optional<void*> answer() {
    if (handle_ == RTLD_NEXT)
      return is_ahead_of_us(asker_) ? std::optional(in_place_of_ours()) : std::nullopt;
    if (handle_ == RTLD_DEFAULT) return in_place_of_ours();

    void* address = dlsym_(handle_, name_);
    const link_map* holder = loader::object_holding(address);
    if (holder == loader::our_object()) return in_place_of_ours();
    if (holder == nullptr || !wraps_handle_lookups() || Task::is_in_own_work() ||
        has_routines_like(symbol_, asker_))
      return address;
    loader::with_objects_held([&] {
      const Definition found = loader::definition_in(holder, {name_}, cpu::is_interposer);
      // The handle is what keeps the library loaded.
      if (found.address == address) address = address_for(symbol_, found, asker_, false);
    });
    return address;
  }

 private:
  Definition find() const {
    // Julia's table would only be told to forward to itself.
    if (handle_ == RTLD_DEFAULT) return loader::find_for(asker_, {name_}, cpu::only_forwards);
    if (handle_ == RTLD_NEXT) return loader::find_global({name_}, cpu::only_forwards, asker_);
    return loader::find_by_handle(static_cast<link_map*>(handle_), {name_}, cpu::only_forwards);
  }

  void* in_place_of_ours() const {
    void* address = nullptr;
    std::size_t stand_in = 0;
    Definition found;
    loader::with_objects_held([&] {
      found = find();
      if (found.is_doubtful) return;
      if (found) {
        const bool keeps = handle_ == RTLD_DEFAULT;
        address = is_ahead_of_us(found.object) ? found.address : address_for(symbol_, found, asker_, keeps);
      } else if (!has_routines_like(symbol_, asker_)) {
        stand_in = shared_stub(Binding::Kind::routine, symbol_, {.importer = asker_, .is_optional = true});
      }
    });
    if (found.is_doubtful) address = loader::settle_doubt(found, name_);
    if (stand_in != 0 && target_of(stand_in) != nullptr) address = address_of_stub(stand_in);
    // `dlerror` must describe this lookup: nothing after a success, and the loader's own message after a
    // failure. A search of the libraries behind blasoff fails too, and so leaves that message.
    if (address != nullptr) {
      dlerror();
    } else {
      static_cast<void>(dlsym(RTLD_NEXT, name_));
    }
    return address;
  }

  Dlsym* dlsym_;
  Export symbol_;
  void* handle_;
  const char* name_;
  const link_map* asker_ = nullptr;
};

}  // namespace

// The CUDA runtime finds every other function of the driver through cuGetProcAddress, at its first call.
bool starts_cuda(const char* name) {
  if (name[0] != 'c' || name[1] != 'u') return false;
  const std::string_view text = name;
  return text == "cuInit" || text.starts_with("cuGetProcAddress");
}

void* on_cuda_start(const Binding& binding) {
  if (!Task::is_in_own_work()) notice_program_starting_cuda();
  return binding.origin.function;
}

void* on_dlsym(const Binding& binding, Frame& frame) {
  const int error = errno;
  void* const function = binding.origin.function;
  // An object that did not announce its loading is bound before the program can call into it.
  if (const auto* handle = frame.word<const link_map*>(0); handle != RTLD_DEFAULT && handle != RTLD_NEXT)
    bind_objects_up_to(handle);
  if (starts_cuda(frame.word<const char*>(1))) return on_cuda_start(binding);
  const auto symbol = export_named(frame.word<const char*>(1));
  const auto answer =
      symbol ? Lookup(reinterpret_cast<Dlsym*>(function), *symbol, frame).answer() : std::nullopt;
  errno = error;
  // The loader goes by the return address, which a jump leaves as it was.
  if (!answer) return function;
  frame.set_result(reinterpret_cast<std::uintptr_t>(*answer));
  return nullptr;
}

void* on_dlclose(const Binding& binding, Frame& frame) {
  std::uint64_t loads = 0;
  loader::with_objects_held([&] { loads = loader::load_counts().loads; });
  frame.set_result(loader::close_minding_dependencies(
      reinterpret_cast<loader::Close*>(binding.origin.function), frame.word<void*>(0)));
  notice_unloading(loads);
  return nullptr;
}

}  // namespace blasoff
