// The stubs, and a call's arguments as they leave them.
//
// Every export is a stub, and so is each address that we put into a program's GOT entries. A stub has only
// its number. It saves the argument registers and asks `blasoff_route`, then jumps where that says with the
// arguments untouched. So no code is made at run time, and a function of any type can be handed on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace blasoff {

inline constexpr std::size_t stub_bytes = 16;
#define BLASOFF_STUB_COUNT 11264  // NOLINT(modernize-macro-to-enum): the assembler needs it too
inline constexpr std::size_t stub_count = BLASOFF_STUB_COUNT;

/// Offsets in bytes, which stubs.cpp fixes.
struct FrameLayout {
  int register_words;
  int stack_words;  ///< The first argument that is in no register.
  int reals;
  int real_bytes;
  int return_address;
  int result;
  bool reals_take_words;  ///< On POWER each also uses up an integer's place, and a float is held as a double.
};

#ifdef __x86_64__
inline constexpr FrameLayout frame_layout{6, 208, 64, 16, 200, 48, false};
#elif defined(__aarch64__)
inline constexpr FrameLayout frame_layout{8, 208, 80, 16, -8, 0, false};
#elif defined(__powerpc64__) && _CALL_ELF == 2
inline constexpr FrameLayout frame_layout{8, 288, 80, 8, 208, 0, true};
#else
#error "blasoff has stubs for x86-64, aarch64 and ppc64le"
#endif

/// Exists only on the stack, as a stub has made it.
class Frame {
 public:
  Frame() = delete;

  static constexpr int offset_of_word(int word) {
    const int on_stack = word - frame_layout.register_words;
    return on_stack < 0 ? 8 * word : frame_layout.stack_words + 8 * on_stack;
  }

  template <class T>
  [[gnu::always_inline, gnu::no_sanitize("address", "thread", "undefined")]] T at(int offset) const {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), reinterpret_cast<const char*>(this) + offset,
                     sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    return value;
  }

  template <class T>
  T word(int index) const {
    return at<T>(offset_of_word(index));
  }

  template <class Real>
  Real real(int index) const {
    const int offset = frame_layout.reals + index * frame_layout.real_bytes;
    return frame_layout.reals_take_words ? static_cast<Real>(at<double>(offset)) : at<Real>(offset);
  }

  const void* return_address() const { return at<const void*>(frame_layout.return_address); }

  void set_result(std::uintptr_t value) {
    std::memcpy(reinterpret_cast<char*>(this) + frame_layout.result, &value, sizeof value);
  }
};

extern "C" {
[[gnu::visibility("hidden")]] extern char blasoff_stubs[];  // NOLINT(modernize-avoid-c-arrays)
[[gnu::visibility("hidden")]] extern char blasoff_gates[];  // NOLINT(modernize-avoid-c-arrays)
/// A gate that lets no call through, for a routine whose extents a gate cannot read.
[[gnu::visibility("hidden")]] extern char blasoff_closed_gate[];  // NOLINT(modernize-avoid-c-arrays)

/// Gives the function to jump to, or null if the call has been done.
[[gnu::visibility("hidden")]] void* blasoff_route(std::size_t stub, Frame* frame);
}

/// On x86-64, saving and restoring the registers would be most of a small call's cost. So a stub first goes
/// through its target's gate, which compares `count` extents from the argument `first` on with one bound,
/// where they are.
inline const void* gate_for([[maybe_unused]] bool by_address, [[maybe_unused]] bool is_wide,
                            [[maybe_unused]] std::size_t first, [[maybe_unused]] std::size_t count) {
#ifdef __x86_64__
  constexpr std::size_t gate_bytes = 128;
  const std::size_t kind = (by_address ? 2 : 0) + (is_wide ? 1 : 0);
  return blasoff_gates + ((kind * 6 + first) * 3 + count - 1) * gate_bytes;
#else
  return nullptr;
#endif
}

inline const void* closed_gate() {
#ifdef __x86_64__
  return blasoff_closed_gate;
#else
  return nullptr;
#endif
}

inline void* address_of_stub(std::size_t stub) { return blasoff_stubs + stub * stub_bytes; }

/// `stub_count` or more if the address is none's.
inline std::size_t stub_at(const void* address) {
  return (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(blasoff_stubs)) /
         stub_bytes;
}

}  // namespace blasoff
