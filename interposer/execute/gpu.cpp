#include "execute/gpu.h"

#include "system/threads.h"

namespace blasoff {

Gpu::Gpu(cuda::DeviceInfo info, int staging_threads)
    : info_(std::move(info)),
      pool_(*new CopyPool(staging_threads, Placement(info_.near_processors, staging_threads))),
      cublas_version_(info_.model.cublas.number()),
      emulation_bar_(info_.model.emulation_bar) {}

DeviceModel Gpu::model() const {
  DeviceModel model = info_.model;
  model.cublas = Version::from_number(cublas_version_);
  model.emulation_bar = emulation_bar_;
  return model;
}

void Gpu::grade_emulation(const std::function<bool()>& passes) {
  if (is_emulation_graded_) return;
  const std::lock_guard lock(mutex_);
  if (is_emulation_graded_) return;
  const SignalsBlocked blocked;
  if (!passes()) emulation_bar_ = EmulationBar::failed_test;
  is_emulation_graded_ = true;
}

OpenGpu Gpu::open(const DeviceBudget& budget, const std::string& cuda_path, const Hook& on_opening,
                  const Hook& test) {
  const std::lock_guard lock(mutex_);
  if (refusal_) throw cuda::Error(*refusal_);
  if (lender_) lender_->throw_if_closed();
  const bool is_new = !lender_ || lender_->context().was_reset();
  if (is_new) {
    try {
      const SignalsBlocked blocked;
      lender_ = std::make_shared<Lender>(cuda::open_device(info_.id, cuda_path), budget);
      cublas_version_ = lender_->context().info().model.cublas.number();
      is_tested_ = false;
    } catch (const cuda::Error& error) {
      refusal_ = error;
      throw;
    }
  }
  OpenGpu gpu{budget, lender_, &pool_};
  if (is_new) on_opening(gpu);
  if (test && !is_tested_) pass(test, gpu);
  return gpu;
}

void Gpu::pass(const Hook& test, const OpenGpu& gpu) {
  if (calls_untested_++ < next_try_ && setback_) throw cuda::Error(*setback_);
  try {
    const SignalsBlocked blocked;
    test(gpu);
    is_tested_ = true;
  } catch (const cuda::Error& error) {
    if (error.reason == Reason::exiting) throw;
    (error.sticky ? refusal_ : setback_) = error;
    // A try can take far longer than the call, so they become rarer: the 1st call, the 2nd, the 17th, the
    // 257th.
    next_try_ = std::max<std::int64_t>(1, 16 * next_try_);
    throw;
  }
}

}  // namespace blasoff
