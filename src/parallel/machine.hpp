#pragma once

#include <c10/core/Device.h>
#include <c10/core/thread_pool.h>

#include <functional>
#include <memory>
#include <string>

#include "parallel/comm.hpp"

namespace tessera {

/// What a rank computes with: its peers, its threads and its device.
///
/// Threads take whole tasks and every tensor operation stays on one thread, so results do not
/// depend on the number of threads.
class Machine {
 public:
  /// Collective. With `threads` 0 the node's cores are shared among its ranks. `device` is "auto",
  /// "cpu", "cuda" or "cuda:N".
  Machine(MPI_Comm parent, int threads, const std::string& device);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  const Comm& comm() const { return comm_; }
  at::Device device() const { return device_; }
  /// Where messages are packed: on a GPU only if MPI can read its memory.
  at::Device message_device() const { return message_device_; }
  int threads() const { return threads_; }
  /// This rank's share of the node's free memory and of its GPU's, in bytes.
  double host_memory() const { return host_memory_; }
  double device_memory() const { return device_memory_; }

  /// Runs tasks 0 to count - 1 on the threads, and rethrows the first failure. Not collective.
  void for_each(Index count, const std::function<void(Index)>& task) const;
  /// Like for_each, but on this thread if tasks drive a GPU, which has one queue.
  void for_each_on_device(Index count, const std::function<void(Index)>& task) const;
  /// Waits for the device, so that a stopwatch sees its work.
  void synchronize() const;

 private:
  Comm comm_;
  at::Device device_ = at::kCPU;
  at::Device message_device_ = at::kCPU;
  int threads_ = 1;
  int callers_threads_;
  double host_memory_ = 0;
  double device_memory_ = 0;
  std::unique_ptr<c10::ThreadPool> pool_;
};

/// The most memory that this process has held, in bytes.
double peak_memory();

}  // namespace tessera
