#include "blas/signature.h"

namespace blasoff {
namespace {

template <Convention convention, BatchForm form, std::size_t index>
void invoke_if_at(Routine routine, void* function, const BlasArguments& arguments) {
  if (routine.index() == index) Prototype<convention, Routine::at(index), form>::invoke(function, arguments);
}

template <Convention convention, BatchForm form, std::size_t... index>
void invoke_one_of(Routine routine, void* function, const BlasArguments& arguments,
                   std::index_sequence<index...>) {
  (invoke_if_at<convention, form, index>(routine, function, arguments), ...);
}

template <Convention convention>
void invoke_in(Routine routine, BatchForm form, void* function, const BlasArguments& arguments) {
  constexpr auto all = std::make_index_sequence<Routine::blas_count>{};
  constexpr auto gemms = std::make_index_sequence<precision_letters.size()>{};
  switch (form) {
    case BatchForm::single:
      return invoke_one_of<convention, BatchForm::single>(routine, function, arguments, all);
    case BatchForm::strided:
      return invoke_one_of<convention, BatchForm::strided>(routine, function, arguments, gemms);
    case BatchForm::grouped:
      return invoke_one_of<convention, BatchForm::grouped>(routine, function, arguments, gemms);
  }
}

}  // namespace

void invoke(Convention convention, Routine routine, BatchForm form, void* function,
            const BlasArguments& arguments) {
  if (convention == Convention::fortran) {
    invoke_in<Convention::fortran>(routine, form, function, arguments);
  } else {
    invoke_in<Convention::cblas>(routine, form, function, arguments);
  }
}

}  // namespace blasoff
