#include "cuda/cuda_lanes.h"

#include <algorithm>

#include "cuda/stream.h"

namespace blasoff::cuda {
namespace {

bool is_contiguous(const Transfer& t) {
  return t.height == 1 || (t.width == t.host_pitch && t.width == t.device_pitch);
}

class CudaLanes final : public Lanes {
 public:
  CudaLanes(const Driver& driver, const BlasLibrary& blas, const SolverLibrary& solver)
      : driver_(driver), blas_(blas), solver_(solver) {
    streams_[program_lane] = Stream(CU_STREAM_DEFAULT);
  }

  void upload(const Transfer& t) override {
    CUstream stream = streams_[upload_lane].get(driver_);
    if (is_contiguous(t)) {
      BLASOFF_CHECKED(driver_, cuMemcpyHtoDAsync_v2, device_address(t.device), t.host, t.width * t.height,
                      stream);
      return;
    }
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = t.host;
    copy.srcPitch = t.host_pitch;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = device_address(t.device);
    copy.dstPitch = t.device_pitch;
    copy_2d(copy, t, stream);
  }

  void download(const Transfer& t) override {
    CUstream stream = streams_[download_lane].get(driver_);
    if (is_contiguous(t)) {
      BLASOFF_CHECKED(driver_, cuMemcpyDtoHAsync_v2, t.host, device_address(t.device), t.width * t.height,
                      stream);
      return;
    }
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = device_address(t.device);
    copy.srcPitch = t.device_pitch;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = t.host;
    copy.dstPitch = t.host_pitch;
    copy_2d(copy, t, stream);
  }

  void compute(Lane lane, const Call& call, const Arithmetic& arithmetic) override {
    blas_.run(handles_[lane], streams_[lane].get(driver_), arithmetic, call);
  }

  void add(Lane lane, const Call& call) override {
    Call sum = call;
    sum.op_a = Op::none;
    blas_.combine(handles_[lane], streams_[lane].get(driver_), sum);
  }

  void clear(std::span<std::byte> memory) override {
    BLASOFF_CHECKED(driver_, cuMemsetD8Async, device_address(memory.data()), 0, memory.size(),
                    streams_[upload_lane].get(driver_));
  }

  void copy(Lane lane, const lapack::MatrixCopy& copy) override {
    const Call sum{.routine = {copy.precision}, .op_a = copy.op, .a = copy.from, .c = copy.to};
    blas_.combine(handles_[lane], streams_[lane].get(driver_), sum);
  }

  double solve(Lane lane, const lapack::SolverKernel& kernel, const Workspace& workspace) override {
    return solver_.run(solver_handles_[lane], streams_[lane].get(driver_), kernel, workspace);
  }

  bool has_room(Lane lane) override { return streams_[lane].has_room(driver_); }
  Ticket mark(Lane lane) override {
    // The legacy stream waits for every blocking stream, and so for the per-thread default streams too.
    // During a capture, the lane's own blocking stream must do, which waits only for the legacy stream.
    const bool is_on_legacy = lane == program_lane && can_use_legacy_stream(driver_);
    return streams_[lane].mark(driver_, is_on_legacy ? CU_STREAM_LEGACY : streams_[lane].get(driver_));
  }
  bool reached(Lane lane, Ticket ticket) override { return streams_[lane].reached(driver_, ticket); }
  void wait(Lane lane, Lane other, Ticket ticket) override {
    streams_[lane].wait(driver_, other, streams_[other], ticket);
  }
  bool is_idle() override {
    return std::ranges::all_of(streams_, [&](Stream& stream) { return stream.is_idle(driver_); });
  }
  bool is_idle(Lane lane) override { return streams_[lane].is_idle(driver_); }
  Ticket progress() override {
    Ticket sum = 0;
    for (Stream& stream : streams_) sum += stream.progress(driver_);
    return sum;
  }
  void drain() override {
    for (Stream& stream : streams_) stream.drain(driver_);
  }

  void destroy_handles() override {
    for (BlasLibrary::Handle& handle : handles_) blas_.destroy(handle);
    for (SolverLibrary::Handle& handle : solver_handles_) solver_.destroy(handle);
  }

  Stamp stamp(Lane lane) override { return stamps_.record(driver_, streams_[lane].get(driver_)); }
  double seconds_between(Stamp start, Stamp end) override {
    return stamps_.seconds_between(driver_, start, end);
  }
  void forget_stamps() override { stamps_.forget(); }

 private:
  void copy_2d(CUDA_MEMCPY2D& copy, const Transfer& t, CUstream stream) const {
    copy.WidthInBytes = t.width;
    copy.Height = t.height;
    BLASOFF_CHECKED(driver_, cuMemcpy2DAsync_v2, &copy, stream);
  }

  const Driver& driver_;
  const BlasLibrary& blas_;
  const SolverLibrary& solver_;
  std::array<Stream, lane_count> streams_;
  Stamps stamps_;
  std::array<BlasLibrary::Handle, lane_count> handles_;
  std::array<SolverLibrary::Handle, lane_count> solver_handles_;
};

}  // namespace

std::unique_ptr<Lanes> make_lanes(const Driver& driver, const BlasLibrary& blas,
                                  const SolverLibrary& solver) {
  return std::make_unique<CudaLanes>(driver, blas, solver);
}

}  // namespace blasoff::cuda
