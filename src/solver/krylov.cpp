#include "solver/krylov.hpp"

// The only file that sees PETSc's private headers. A Vec type that stores a tensor gives PETSc's
// solvers float32 and GPUs, whichever way PETSc itself was built.
#include <petsc/private/vecimpl.h>
#include <petscksp.h>

#include <mutex>

#include "base/error.hpp"

namespace tessera {
namespace {

constexpr const char* vec_type = "tessera_tensor";

void check(PetscErrorCode code) {
  if (code != PETSC_SUCCESS) fail("PETSc failed with code {}", static_cast<int>(code));
}

template <class Handle, PetscErrorCode (*Destroy)(Handle*)>
class Owner {
 public:
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { static_cast<void>(Destroy(&handle_)); }

  Handle get() const { return handle_; }
  Handle* out() { return &handle_; }

 private:
  Handle handle_ = nullptr;
};

/// PETSc is not thread-safe. A thread holds this lock while in PETSc's own code, which is brief,
/// and lets go for all tensor work.
std::mutex& petsc_lock() {
  static std::mutex lock;
  return lock;
}

std::exception_ptr& pending_failure() {
  thread_local std::exception_ptr failure;
  return failure;
}

/// Runs `work` for PETSc. No exception may pass through C.
template <class Work>
PetscErrorCode callback(Work work) noexcept {
  petsc_lock().unlock();
  try {
    work();
  } catch (...) {
    pending_failure() = std::current_exception();
  }
  petsc_lock().lock();
  return pending_failure() ? PETSC_ERR_LIB : PETSC_SUCCESS;
}

Tensor& values(Vec v) { return *static_cast<Tensor*>(v->data); }
double dot(Vec a, Vec b) { return scalar(at::dot(values(a).reshape(-1), values(b).reshape(-1))); }

PetscErrorCode wrap(const Tensor& tensor, Vec* v) {
  const auto length = static_cast<PetscInt>(tensor.numel());
  PetscErrorCode code = VecCreate(PETSC_COMM_SELF, v);
  if (code == PETSC_SUCCESS) code = VecSetSizes(*v, length, length);
  if (code == PETSC_SUCCESS) code = VecSetType(*v, vec_type);
  if (code == PETSC_SUCCESS) values(*v) = tensor;
  return code;
}

/// Only what conjugate gradients call.
PetscErrorCode create_vec(Vec v) {
  v->data = std::make_unique<Tensor>().release();
  auto& ops = *v->ops;
  ops.destroy = [](Vec x) {
    const std::unique_ptr<Tensor> owned(&values(x));
    return PETSC_SUCCESS;
  };
  ops.duplicate = [](Vec x, Vec* copy) {
    Tensor zeros;
    const PetscErrorCode code = callback([&] { zeros = at::zeros_like(values(x)); });
    return code == PETSC_SUCCESS ? wrap(zeros, copy) : code;
  };
  ops.duplicatevecs = [](Vec x, PetscInt count, Vec** all) {
    PetscErrorCode code = PetscCalloc1(count, all);
    for (PetscInt i = 0; i < count && code == PETSC_SUCCESS; ++i) code = VecDuplicate(x, *all + i);
    return code;
  };
  ops.destroyvecs = [](PetscInt count, Vec* all) {
    for (PetscInt i = 0; i < count; ++i) static_cast<void>(VecDestroy(all + i));
    return PetscFree(all);
  };
  ops.getsize = ops.getlocalsize = [](Vec x, PetscInt* size) {
    *size = x->map->n;
    return PETSC_SUCCESS;
  };
  ops.dot =
      ops.tdot = [](Vec x, Vec y, PetscScalar* sum) { return callback([&] { *sum = dot(x, y); }); };
  ops.norm = [](Vec x, NormType, PetscReal* norm) {
    return callback([&] { *norm = std::sqrt(dot(x, x)); });
  };
  ops.copy = [](Vec from, Vec to) { return callback([&] { values(to).copy_(values(from)); }); };
  ops.set = [](Vec x, PetscScalar a) { return callback([&] { values(x).fill_(a); }); };
  ops.axpy = [](Vec y, PetscScalar a, Vec x) {
    return callback([&] { values(y).add_(values(x), a); });
  };
  ops.aypx = [](Vec y, PetscScalar a, Vec x) {
    return callback([&] { at::add_out(values(y), values(x), values(y), a); });
  };
  const PetscErrorCode code = PetscLayoutSetUp(v->map);
  return code == PETSC_SUCCESS ? PetscObjectChangeTypeName(&v->hdr, vec_type) : code;
}

/// On this process alone, so that no other rank has to take part.
void start_petsc() {
  static bool registered = false;
  if (PetscInitializeCalled == PETSC_FALSE) {
    PETSC_COMM_WORLD = MPI_COMM_SELF;
    check(PetscOptionsSetValue(nullptr, "-no_signal_handler", nullptr));
    check(PetscOptionsSetValue(nullptr, "-skip_petscrc", nullptr));
    check(PetscInitializeNoArguments());
    check(PetscPushErrorHandler(PetscReturnErrorHandler, nullptr));
  }
  if (!std::exchange(registered, true)) check(VecRegister(vec_type, create_vec));
}

PetscErrorCode apply(const LinearMap* map, Vec x, Vec y) {
  return callback([&] { values(y) = (*map)(values(x)); });
}

PetscErrorCode multiply(Mat a, Vec x, Vec y) {
  const LinearMap* map = nullptr;
  const PetscErrorCode code = MatShellGetContext(a, static_cast<void*>(&map));
  return code == PETSC_SUCCESS ? apply(map, x, y) : code;
}

PetscErrorCode precondition(PC pc, Vec x, Vec y) {
  const LinearMap* map = nullptr;
  const PetscErrorCode code = PCShellGetContext(pc, static_cast<void*>(&map));
  return code == PETSC_SUCCESS ? apply(map, x, y) : code;
}

}  // namespace

Tensor conjugate_gradients(const LinearMap& a, const LinearMap& preconditioner, const Tensor& b,
                           const Goal& goal) {
  LinearMap matrix_context = a;
  LinearMap preconditioner_context = preconditioner;
  const Tensor x = at::empty_like(b);
  const auto length = static_cast<PetscInt>(b.numel());

  const std::scoped_lock lock(petsc_lock());
  start_petsc();
  Owner<Vec, VecDestroy> right;
  Owner<Vec, VecDestroy> solution;
  Owner<Mat, MatDestroy> matrix;
  Owner<KSP, KSPDestroy> solver;
  PC shell = nullptr;
  check(wrap(b, right.out()));
  check(wrap(x, solution.out()));
  check(MatCreateShell(PETSC_COMM_SELF, length, length, length, length, &matrix_context,
                       matrix.out()));
  check(MatShellSetManageScalingShifts(matrix.get()));
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): PETSc erases the type.
  check(MatShellSetOperation(matrix.get(), MATOP_MULT, reinterpret_cast<void (*)()>(multiply)));
  check(KSPCreate(PETSC_COMM_SELF, solver.out()));
  check(KSPSetType(solver.get(), KSPCG));
  check(KSPSetNormType(solver.get(), KSP_NORM_NATURAL));
  check(KSPSetOperators(solver.get(), matrix.get(), matrix.get()));
  // Float32 cannot do better than this share of the first residual.
  constexpr double attainable = 1e-7;
  check(KSPSetTolerances(solver.get(), attainable, goal.tolerance, PETSC_DEFAULT,
                         static_cast<PetscInt>(goal.most_iterations)));
  check(KSPGetPC(solver.get(), &shell));
  check(PCSetType(shell, PCSHELL));
  check(PCShellSetContext(shell, &preconditioner_context));
  check(PCShellSetApply(shell, precondition));

  const PetscErrorCode code = KSPSolve(solver.get(), right.get(), solution.get());
  if (pending_failure()) std::rethrow_exception(std::exchange(pending_failure(), nullptr));
  check(code);
  KSPConvergedReason reason{};
  check(KSPGetConvergedReason(solver.get(), &reason));
  if (reason == KSP_DIVERGED_NANORINF) fail("the x-step met a value that is not finite");
  // Rounding may stop it short of the tolerance, which is harmless if it has come most of the way.
  PetscReal left = 0;
  check(KSPGetResidualNorm(solver.get(), &left));
  if (reason < 0 && !goal.may_fall_short &&
      square(left) > 1e-3 * scalar((b * preconditioner(b)).sum()))
    fail("the x-step did not converge; the noise may be far too small for this PSF and mask");
  return x;
}

}  // namespace tessera
