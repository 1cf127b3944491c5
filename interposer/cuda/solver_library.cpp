#include "cuda/solver_library.h"

#include <dlfcn.h>

#include "cuda/arguments.h"
#include "cuda/emulation_constants.h"

namespace blasoff::cuda {

namespace {

constexpr const char* mantissa_setter = "cusolverDnSetFixedPointEmulationMantissaControl";

void check_solver(cusolverStatus_t status, const std::string& function) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw Error(status == CUSOLVER_STATUS_ALLOC_FAILED ? Reason::out_of_memory : Reason::device_error,
              function + " gave status " + std::to_string(status));
}

template <class Function>
Function solver_function(void* library, const std::string& name) {
  void* function = dlsym(library, name.c_str());
  if (function == nullptr) throw Error(Reason::no_cusolver, "cuSOLVER lacks " + name);
  return reinterpret_cast<Function>(function);
}

#define BLASOFF_SOLVER(library, name, ...) \
  check_solver(solver_function<decltype(&(name))>(library, #name)(__VA_ARGS__), #name)

/// Opens the cuSOLVER of the same toolkit as this cuBLAS. Its major version is one less.
FoundLibrary open_solver(const FoundLibrary& blas, int cublas_major, const std::string& cuda_path) {
  const std::string soname = "libcusolver.so." + std::to_string(cublas_major - 1);
  FoundLibrary found = open_companion(blas, soname, cuda_path);
  if (found.handle != nullptr) return found;
  throw Error(Reason::no_cusolver,
              found.load_error.empty() ? soname + " is not in " + blas.folder : found.load_error);
}

cudaDataType type_of(Precision precision) {
  return std::array{CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}[static_cast<std::size_t>(precision)];
}

/// Each routine has a twin that takes the same first arguments, and gives the size of its workspace. With no
/// workspace, this asks the twin.
class SolverCall {
  using Kind = lapack::SolverStep::Kind;

 public:
  SolverCall(void* library, const SolverLibrary::Handle& handle, const lapack::SolverStep& step,
             const Workspace* workspace)
      : library_(library), handle_(handle), step_(step), workspace_(workspace) {}

  lapack::WorkspaceNeed need;
  double perturbation = 0;

// A family's prototypes differ only in what their pointers point to, so the Z one stands for all.
#define TWINS(name) \
  static_cast<decltype(&(name))>(nullptr), static_cast<decltype(&name##_bufferSize)>(nullptr)
  void make() {
    const auto [a, b, v, vector] =
        std::array{address(step_.a), address(step_.b), address(step_.v), address(step_.vector)};
    const auto [m, n, lda, ldb, ldv] =
        std::array{step_.a.rows, step_.a.cols, step_.a.ld, step_.b.ld, step_.v.ld};
    const cudaDataType type = type_of(step_.precision);
    const cudaDataType real = type_of(Routine{step_.precision}.real_precision());
    const auto uplo = fill_mode(static_cast<Uplo>(step_.a.part));
    const auto job = step_.wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    const bool is_full = step_.b.cols == m && step_.v.cols == n;
    const auto svd_job = static_cast<signed char>(step_.wants_vectors ? (is_full ? 'A' : 'S') : 'N');
    cusolverDnHandle_t handle = handle_.handle;
    cusolverDnParams_t params = handle_.params;
    switch (step_.kind) {
      case Kind::getrf:
        if (workspace_ == nullptr)
          return ask(decltype(&cusolverDnXgetrf_bufferSize){}, "getrf", m, n, type, a, lda, type);
        return launch(decltype(&cusolverDnXgetrf){}, "getrf", m, n, type, a, lda, vector, type);
      case Kind::getrs:
        if (workspace_ == nullptr) return;
        return BLASOFF_SOLVER(library_, cusolverDnXgetrs, handle, params, operation(step_.op), n,
                              step_.b.cols, type, a, lda, vector, type, b, ldb, info());
      case Kind::potrs:
        if (workspace_ == nullptr) return;
        return BLASOFF_SOLVER(library_, cusolverDnXpotrs, handle, params, uplo, n, step_.b.cols, type, a, lda,
                              type, b, ldb, info());
      case Kind::potrf: return generic(TWINS(cusolverDnXpotrf), "potrf", uplo, n, type, a, lda, type);
      case Kind::geqrf:
        return generic(TWINS(cusolverDnXgeqrf), "geqrf", m, n, type, a, lda, type, vector, type);
      case Kind::syevd:
        return generic(TWINS(cusolverDnXsyevd), "syevd", job, uplo, n, type, a, lda, real, vector, type);
      case Kind::gesvd:
        return generic(TWINS(cusolverDnXgesvd), "gesvd", svd_job, svd_job, m, n, type, a, lda, real, vector,
                       type, b, std::max(ldb, m), type, v, std::max(ldv, n), type);
      case Kind::gesvdp:
        return generic(TWINS(cusolverDnXgesvdp), "gesvdp", job, is_full ? 0 : 1, m, n, type, a, lda, real,
                       vector, type, b, ldb, type, v, ldv, type);
      case Kind::potri: return typed(TWINS(cusolverDnZpotri), Family::potri, uplo, n, a, lda);
      case Kind::sygvd:
        return typed(TWINS(cusolverDnZhegvd), Family::sygvd, static_cast<cusolverEigType_t>(step_.itype), job,
                     uplo, n, a, lda, b, ldb, vector);
      case Kind::orgqr:
        return typed(TWINS(cusolverDnZungqr), Family::orgqr, m, n, step_.vector.rows, a, lda, vector);
      case Kind::ormqr:
        return typed(TWINS(cusolverDnZunmqr), Family::ormqr, side_mode(step_.side), operation(step_.op),
                     step_.b.rows, step_.b.cols, n, a, lda, vector, b, ldb);
      default: return;
    }
  }
#undef TWINS

 private:
  Address address(const View& view) const { return {workspace_ != nullptr ? view.data : nullptr}; }
  Address info() const { return {step_.info}; }

  /// cuSOLVER refuses to give a size for a problem that is too large for it.
  static void check_size(cusolverStatus_t status, const std::string& name) {
    if (status == CUSOLVER_STATUS_INVALID_VALUE || status == CUSOLVER_STATUS_NOT_SUPPORTED)
      throw Error(Reason::out_of_memory, name + " refuses a problem of this size");
    check_solver(status, name);
  }

  template <class Size, class... Arguments>
  void ask(Size, const std::string& routine, Arguments... arguments) {
    const std::string name = "cusolverDnX" + routine + "_bufferSize";
    std::size_t device = 0;
    std::size_t host = 0;
    check_size(
        solver_function<Size>(library_, name)(handle_.handle, handle_.params, arguments..., &device, &host),
        name);
    need = {static_cast<std::int64_t>(device), static_cast<std::int64_t>(host)};
  }

  template <class Run, class... Arguments>
  void launch(Run, const std::string& routine, Arguments... arguments) {
    const std::string name = "cusolverDnX" + routine;
    const auto call = [&](auto... last) {
      return solver_function<Run>(library_, name)(
          handle_.handle, handle_.params, arguments..., workspace_->device.data(), workspace_->device.size(),
          workspace_->host.data(), workspace_->host.size(), info(), last...);
    };
    if constexpr (std::is_same_v<Run, decltype(&cusolverDnXgesvdp)>) {
      check_solver(call(&perturbation), name);
    } else {
      check_solver(call(), name);
    }
  }

  template <class Run, class Size, class... Arguments>
  void generic(Run run, Size size, const std::string& routine, Arguments... arguments) {
    workspace_ == nullptr ? ask(size, routine, arguments...) : launch(run, routine, arguments...);
  }

  /// These count their workspace in elements, in an `int`.
  template <class Run, class Size, class... Arguments>
  void typed(Run, Size, Family family, Arguments... arguments) {
    const Routine routine{step_.precision, family};
    const std::string name = ("cusolverDn" + std::string(1, "SDCZ"[static_cast<int>(step_.precision)]))
                                 .append(routine.family_name());
    // For sygvd that count would wrap round to a size that looks right.
    constexpr std::int64_t most_order = 26'000;
    int length = 0;
    check_size(solver_function<Size>(library_, name + "_bufferSize")(handle_.handle, arguments..., &length),
               name);
    if (length < 0 || (family == Family::sygvd && step_.a.cols > most_order))
      check_size(CUSOLVER_STATUS_INVALID_VALUE, name);
    need = {length * element_bytes(step_.precision), 0};
    if (workspace_ == nullptr) return;
    if (need.device > std::ssize(workspace_->device))
      throw Error(Reason::device_error, name + " has changed the size of its workspace");
    check_solver(solver_function<Run>(library_, name)(handle_.handle, arguments...,
                                                      Address{workspace_->device.data()}, length, info()),
                 name);
  }

  void* library_;
  const SolverLibrary::Handle& handle_;
  const lapack::SolverStep& step_;
  const Workspace* workspace_;
};

}  // namespace

// The loader is called with no lock held, since a thread that is inside it may come here.
void* SolverLibrary::library() const {
  if (const std::lock_guard lock(mutex_); refusal_) throw Error(*refusal_);
  if (library_ != nullptr) return library_;
  try {
    const FoundLibrary found = open_solver(blas_.file(), blas_.version().major, cuda_path_);
    const std::lock_guard lock(mutex_);
    path_ = found.path;
    library_ = found.handle;
    return found.handle;
  } catch (const Error& error) {
    const std::lock_guard lock(mutex_);
    refusal_ = error;
    throw;
  }
}

void open_any_solver(int driver_version, const std::string& cuda_path) {
  std::optional<Error> failure;
  const auto has_solver = [&](std::span<const std::string> sonames) {
    const FoundLibrary blas = open_nvidia_library(sonames, cuda_path, false);
    if (blas.handle == nullptr) return false;
    try {
      int major = 0;
      solver_function<decltype(&cublasGetProperty)>(blas.handle, "cublasGetProperty")(MAJOR_VERSION, &major);
      open_solver(blas, major, cuda_path);
      return true;
    } catch (const Error& error) {
      if (!failure) failure = error;
      return false;
    }
  };
  const std::vector<std::string> sonames = cublas_sonames(driver_version, DeviceModel{}.capability);
  if (has_solver(sonames)) return;
  // The device may yet make the choice fall on another cuBLAS than the first that is found.
  for (const std::string& soname : sonames) {
    if (has_solver({&soname, 1})) return;
  }
  throw failure.value_or(Error(Reason::no_cublas, "no cuBLAS that suits the driver could be loaded"));
}

void SolverLibrary::destroy(Handle& handle) const {
  cusolverDnHandle_t old = handle.handle;
  handle = {.params = handle.params};
  if (old != nullptr) BLASOFF_SOLVER(library_, cusolverDnDestroy, old);
}

void SolverLibrary::create(Handle& handle) const {
  // A failure may leave a value that is no handle.
  if (cusolverDnHandle_t created = nullptr; handle.handle == nullptr) {
    const cusolverStatus_t status =
        solver_function<decltype(&cusolverDnCreate)>(library_, "cusolverDnCreate")(&created);
    const bool may_be_shortage =
        status == CUSOLVER_STATUS_NOT_INITIALIZED || status == CUSOLVER_STATUS_INTERNAL_ERROR;
    if (may_be_shortage && is_device_nearly_full(blas_.driver()))
      throw Error(Reason::out_of_memory, "the device is too full for a cuSOLVER handle");
    check_solver(status, "cusolverDnCreate");
    handle.handle = created;
  }
  if (cusolverDnParams_t created = nullptr; handle.params == nullptr) {
    BLASOFF_SOLVER(library_, cusolverDnCreateParams, &created);
    handle.params = created;
  }
}

// The strategy stays with cuSOLVER, whose own routines make products of every size.
void SolverLibrary::set_math(Handle& handle, Math math) const {
  if (handle.math == math) return;
  const auto set = [&](const std::string& name, int value) {
    using Setter = cusolverStatus_t (*)(cusolverDnHandle_t, int);
    check_solver(solver_function<Setter>(library_, name)(handle.handle, value), name);
  };
  if (math == Math::emulated) {
    set("cusolverDnSetEmulationStrategy", performant_strategy);
    set(mantissa_setter, dynamic_mantissa);
    set("cusolverDnSetEmulationSpecialValuesSupport", infinity_and_nan_support);
  }
  set("cusolverDnSetMathMode", math == Math::emulated ? solver_fp64_emulated_math : solver_default_math);
  handle.math = math;
}

Version SolverLibrary::version() const {
  Version version;
  BLASOFF_SOLVER(library(), cusolverGetProperty, MAJOR_VERSION, &version.major);
  BLASOFF_SOLVER(library(), cusolverGetProperty, MINOR_VERSION, &version.minor);
  BLASOFF_SOLVER(library(), cusolverGetProperty, PATCH_LEVEL, &version.patch);
  return version;
}

std::string SolverLibrary::describe() const {
  const std::string text = version().text();
  const std::lock_guard lock(mutex_);
  return text + ", " + path_;
}

// cuSOLVER 12.0 has a math mode too, but only for FP32.
bool SolverLibrary::can_emulate() const {
  return version() >= Version{12, 1, 0} && dlsym(library(), mantissa_setter) != nullptr;
}

lapack::WorkspaceNeed SolverLibrary::workspace_for(const lapack::SolverStep& step) const {
  if (!step.is_solvers()) return {};
  void* const opened = library();
  const std::lock_guard lock(mutex_);
  try {
    create(for_sizes_);
  } catch (const Error& error) {
    // Only a shortage of memory may pass.
    if (error.reason != Reason::out_of_memory)
      throw Error(refusal_.emplace(Reason::no_cusolver, error.what()));
    throw;
  }
  set_math(for_sizes_, step.math);
  SolverCall call(opened, for_sizes_, step, nullptr);
  call.make();
  return call.need;
}

double SolverLibrary::run(Handle& handle, CUstream stream, const lapack::SolverStep& step,
                          const Workspace& workspace) const {
  create(handle);
  if (handle.stream != stream) {
    BLASOFF_SOLVER(library_, cusolverDnSetStream, handle.handle, stream);
    handle.stream = stream;
  }
  set_math(handle, step.math);
  SolverCall call(library_, handle, step, &workspace);
  call.make();
  return call.perturbation;
}

}  // namespace blasoff::cuda
