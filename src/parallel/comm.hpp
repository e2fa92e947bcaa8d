#pragma once

#include <mpi.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/numbers.hpp"

namespace tessera {

/// A private duplicate of a communicator. All but rank, size, is_root and raw are collective.
class Comm {
 public:
  explicit Comm(MPI_Comm parent);
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  MPI_Comm raw() const { return comm_; }

  /// The ranks that share this rank's memory.
  Comm node() const;

  /// Runs rank-local `work`; returns on every rank, or throws the first failure on every rank.
  void agree(const std::function<void()>& work) const;
  /// Like agree, with the work on the root alone.
  void on_root(const std::function<void()>& work) const;
  /// Like on_root, and every rank gets the answer.
  Json ask_root(const std::function<Json()>& question) const;

  void broadcast(std::string& bytes, int from = 0) const;
  /// Adds over ranks in place. Integer sums do not depend on the number of ranks.
  void sum(std::span<Index> values) const;
  Index sum(Index value) const;
  void max(std::span<double> values) const;
  void max(std::span<Index> values) const;
  double max(double value) const;
  bool any(bool flag) const { return sum(flag ? 1 : 0) > 0; }

  /// Sends `outgoing[r]` to rank r; returns what each rank sent here.
  std::vector<std::vector<Index>> all_to_all(const std::vector<std::vector<Index>>& outgoing) const;

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

/// An element count for MPI, which takes 32 bits.
int mpi_count(std::size_t count);

}  // namespace tessera
