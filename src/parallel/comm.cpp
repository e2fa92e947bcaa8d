#include "parallel/comm.hpp"

#include <numeric>
#include <utility>

#include "base/error.hpp"

namespace tessera {
namespace {

std::vector<int> offsets_of(const std::vector<int>& counts) {
  std::vector<int> offsets(counts.size() + 1, 0);
  std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
  return offsets;
}

}  // namespace

int mpi_count(std::size_t count) {
  if (!std::in_range<int>(count)) throw std::length_error("a message is too long for MPI");
  return static_cast<int>(count);
}

Comm::Comm(MPI_Comm parent) {
  MPI_Comm_dup(parent, &comm_);
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
}

Comm::~Comm() { MPI_Comm_free(&comm_); }

Comm Comm::node() const {
  struct Split {
    MPI_Comm comm = MPI_COMM_NULL;
    ~Split() { MPI_Comm_free(&comm); }
  } split;
  MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &split.comm);
  return Comm(split.comm);
}

void Comm::agree(const std::function<void()>& work) const {
  constexpr char input_mark = 'i';
  std::string report;
  try {
    work();
  } catch (const InputError& error) {
    report = input_mark + std::string(error.what());
  } catch (const std::exception& error) {
    report = ' ' + headline(error);
  }
  int first_failed = report.empty() ? size_ : rank_;
  MPI_Allreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, comm_);
  if (first_failed == size_) return;
  broadcast(report, first_failed);
  if (report.front() == input_mark) throw InputError(report.substr(1));
  throw Error(report.substr(1));
}

void Comm::on_root(const std::function<void()>& work) const {
  agree([&] {
    if (is_root()) work();
  });
}

Json Comm::ask_root(const std::function<Json()>& question) const {
  std::string packed;
  on_root([&] { Json::to_cbor(question(), packed); });
  broadcast(packed);
  return Json::from_cbor(packed);
}

void Comm::broadcast(std::string& bytes, int from) const {
  std::uint64_t length = bytes.size();
  MPI_Bcast(&length, 1, MPI_UINT64_T, from, comm_);
  bytes.resize(length);
  MPI_Bcast(bytes.data(), mpi_count(length), MPI_BYTE, from, comm_);
}

void Comm::sum(std::span<Index> values) const {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), mpi_count(values.size()), MPI_INT64_T, MPI_SUM, comm_);
}

Index Comm::sum(Index value) const {
  sum(std::span(&value, 1));
  return value;
}

void Comm::max(std::span<double> values) const {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), mpi_count(values.size()), MPI_DOUBLE, MPI_MAX, comm_);
}

void Comm::max(std::span<Index> values) const {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), mpi_count(values.size()), MPI_INT64_T, MPI_MAX, comm_);
}

double Comm::max(double value) const {
  max(std::span(&value, 1));
  return value;
}

std::vector<std::vector<Index>> Comm::all_to_all(
    const std::vector<std::vector<Index>>& outgoing) const {
  std::vector<Index> sent;
  std::vector<int> sent_counts;
  for (const auto& message : outgoing) {
    sent.insert(sent.end(), message.begin(), message.end());
    sent_counts.push_back(mpi_count(message.size()));
  }
  std::vector<int> counts(size_);
  MPI_Alltoall(sent_counts.data(), 1, MPI_INT, counts.data(), 1, MPI_INT, comm_);
  const auto offsets = offsets_of(counts);
  std::vector<Index> received(offsets.back());
  MPI_Alltoallv(sent.data(), sent_counts.data(), offsets_of(sent_counts).data(), MPI_INT64_T,
                received.data(), counts.data(), offsets.data(), MPI_INT64_T, comm_);
  std::vector<std::vector<Index>> incoming(size_);
  for (int peer = 0; peer < size_; ++peer) {
    incoming[peer].assign(received.begin() + offsets[peer], received.begin() + offsets[peer + 1]);
  }
  return incoming;
}

}  // namespace tessera
