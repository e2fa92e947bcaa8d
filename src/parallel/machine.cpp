#include "parallel/machine.hpp"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include <atomic>
#include <fstream>
#include <regex>

#include "base/error.hpp"
#include "base/files.hpp"

namespace tessera {
namespace {

int share_of_cores(const Comm& node) {
  cpu_set_t mine;
  sched_getaffinity(0, sizeof mine, &mine);
  cpu_set_t all = mine;
  MPI_Allreduce(MPI_IN_PLACE, &all, sizeof all, MPI_BYTE, MPI_BOR, node.raw());
  return std::clamp(CPU_COUNT(&all) / node.size(), 1, CPU_COUNT(&mine));
}

/// The tightest limit on this process's control group, which is how SLURM caps a job.
double group_memory_limit() {
  double limit = infinity;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(4);; group = group.parent_path()) {
      if (double bytes = 0; std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> bytes) {
        limit = std::min(limit, bytes);
      }
      if (group.empty()) break;
    }
  }
  return limit;
}

double free_memory() {
  std::ifstream table("/proc/meminfo");
  for (std::string word; table >> word;) {
    if (double kibibytes = 0; word == "MemAvailable:" && table >> kibibytes) {
      return std::min(1024 * kibibytes, group_memory_limit());
    }
  }
  return group_memory_limit();
}

int gpu_count() { return at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0; }

/// A build with CUDA may still have it switched off, so only the running library can say.
bool mpi_reads_gpu_memory() {
#ifdef OMPI_HAVE_MPI_EXT_CUDA
  return MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

at::Device choose_device(const std::string& name, int local_rank) {
  require(std::regex_match(name, std::regex("auto|cpu|cuda(:[0-9]{1,2})?")),
          "--device {}: use auto, cpu, cuda or cuda:N", name);
  if (name == "cpu" || (name == "auto" && gpu_count() == 0)) return at::kCPU;
  const int index =
      name.size() > 5 ? std::stoi(name.substr(5)) : local_rank % std::max(1, gpu_count());
  require(index < gpu_count(), "--device {}: this build sees {} GPUs; use --device cpu", name,
          gpu_count());
  return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

/// Every sweep frees and takes the same blocks: keep them, or each costs a page fault per page.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 512 << 20);
  mallopt(M_ARENA_MAX, 1);
}

}  // namespace

Machine::Machine(MPI_Comm parent, int threads, const std::string& device)
    : comm_(parent), callers_threads_(at::get_num_threads()) {
  const Comm node = comm_.node();
  const int cores = share_of_cores(node);
  threads_ = threads > 0 ? threads : cores;
  host_memory_ = free_memory() / node.size();
  comm_.agree([&] {
    device_ = choose_device(device, node.rank());
    if (!device_.is_cuda()) return;
    at::globalContext().lazyInitDevice(at::kCUDA);
    at::accelerator::setDeviceIndex(device_.index());
    at::globalContext().setDeterministicCuDNN(true);
    at::globalContext().setAllowTF32CuDNN(false);  // Else float32 would have 11 bits.
    if (mpi_reads_gpu_memory()) message_device_ = device_;
    device_memory_ =
        ratio(static_cast<Index>(at::accelerator::getMemoryInfo(device_.index()).first),
              ceil_div(node.size(), gpu_count()));
  });
  keep_freed_memory();
  at::set_num_threads(1);
  if (threads_ > 1) pool_ = std::make_unique<c10::ThreadPool>(threads_, -1, at::init_num_threads);
}

Machine::~Machine() { at::set_num_threads(callers_threads_); }

void Machine::for_each(Index count, const std::function<void(Index)>& task) const {
  std::atomic<Index> next = 0;
  std::once_flag failed;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (Index i = next++; i < count; i = next++) task(i);
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
      next = count;
    }
  };
  if (pool_ && count > 1 && !pool_->inThreadPool()) {
    for (int thread = 0; thread < threads_; ++thread) pool_->run(work);
    pool_->waitWorkComplete();
  } else {
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

void Machine::for_each_on_device(Index count, const std::function<void(Index)>& task) const {
  if (device_.is_cpu()) {
    for_each(count, task);
  } else {
    for (Index i = 0; i < count; ++i) task(i);
  }
}

void Machine::synchronize() const {
  if (device_.is_cuda()) at::accelerator::synchronizeDevice(device_.index());
}

double peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

}  // namespace tessera
