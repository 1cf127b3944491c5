#include "lapack/signature.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace blasoff::lapack {

Signature::Signature(Precision precision, std::initializer_list<Parameter> parameters) {
  for (const Parameter each : parameters) {
    const bool is_only_complex = each == Parameter::rwork || each == Parameter::lrwork;
    const bool is_only_real = each == Parameter::wi;
    const bool is_absent = is_complex(precision) ? is_only_real : is_only_complex;
    if (!is_absent) add(each);
  }
  add(Parameter::info);
}

Signature Signature::exactly(std::initializer_list<Parameter> parameters) {
  Signature signature;
  for (const Parameter each : parameters) signature.add(each);
  return signature;
}

bool Signature::has(Parameter wanted) const { return std::find(begin(), end(), wanted) != end(); }

Arguments::Arguments(const Signature& signature) {
  for (const Parameter each : signature) {
    ++size_;
    places_[static_cast<std::size_t>(each)] = size_;
  }
}

Arguments::Arguments(std::initializer_list<const void*> addresses) {
  for (const void* address : addresses) {
    ++size_;
    addresses_[size_] = const_cast<void*>(address);
  }
}

void Arguments::set(Parameter p, void* address) {
  if (has(p)) addresses_[places_[static_cast<std::size_t>(p)]] = address;
}

// On each supported processor the caller removes the arguments, so any beyond a routine's own do no harm.
void Arguments::pass_to(void* function) const {
  constexpr std::size_t most_flags = 4;
  std::array<void*, most_parameters + most_flags> words{};
  words.fill(std::bit_cast<void*>(std::uintptr_t{1}));
  std::copy_n(addresses_.begin() + 1, size_, words.begin());
  std::apply([&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(function)(all...); }, words);
}

}  // namespace blasoff::lapack
