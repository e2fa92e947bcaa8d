#include "grid/windows.hpp"

#include <ATen/core/LegacyTypeDispatch.h>

#include "base/timings.hpp"

namespace tessera {
namespace {

constexpr std::size_t numbers_per_pin = 6;

std::vector<Index> encode(const std::vector<Pin>& pins) {
  std::vector<Index> numbers;
  for (const auto& [box, owner, slot, offset] : pins) {
    numbers.insert(numbers.end(), {box.top, box.left, box.bottom, box.right, slot, offset});
  }
  return numbers;
}

std::vector<Pin> decode(std::span<const Index> n, int owner) {
  std::vector<Pin> pins;
  for (; !n.empty(); n = n.subspan(numbers_per_pin)) {
    pins.push_back({.box = {n[0], n[1], n[2], n[3]}, .owner = owner, .slot = n[4], .offset = n[5]});
  }
  return pins;
}

std::vector<Hyperedge> edges_of(const Field& field, const Layout& readers,
                                const Windows::Shape& shape) {
  std::vector<Hyperedge> edges;
  for (const Tile& tile : readers.tiles()) {
    edges.push_back({shape(tile.core), field.layout().layers() == 1 ? 0 : tile.layer});
  }
  return edges;
}

}  // namespace

Windows::Windows(const Field& field, std::vector<Hyperedge> edges, double outside)
    : field_(&field),
      edges_(std::move(edges)),
      outside_(outside),
      graph_(field.layout().tiling(), field.layout().partition(), edges_) {
  const Comm& comm = field.layout().comm();
  const auto buffer_for = [&](const std::vector<Pin>& pins) {
    return at::empty(pixels_in(pins) / (field.stride() * field.stride()) * field.channels(),
                     field.layout().machine().message_device());
  };
  std::vector<std::vector<Index>> wanted(comm.size());
  for (const auto& [owner, pins] : graph_.pins_of_owner) {
    if (owner == comm.rank()) continue;
    wanted[owner] = encode(pins);
    incoming_[owner] = buffer_for(pins);
  }
  const auto asked = comm.all_to_all(wanted);
  for (int peer = 0; peer < comm.size(); ++peer) {
    const auto pins = decode(asked[peer], comm.rank());
    if (!pins.empty()) outgoing_[peer] = {pins, buffer_for(pins)};
  }
}

Windows::Windows(const Field& field, const Layout& readers, const Shape& shape, double outside)
    : Windows(field, edges_of(field, readers, shape), outside) {}

void Windows::start() {
  const PhaseTimer timer(Phase::exchange);
  // Ranks start their exchanges in the same order, and MPI keeps it, so one tag serves all.
  constexpr int tag = 0;
  MPI_Comm comm = field_->layout().comm().raw();
  for (const auto& [peer, message] : outgoing_) {
    for (const Pin& pin : message.pins) in_message(message.buffer, pin).copy_(local(pin));
  }
  // MPI does not wait for a GPU to fill these buffers, or to finish reading those it fills.
  const Machine& machine = field_->layout().machine();
  if (machine.message_device().is_cuda() && machine.comm().size() > 1) machine.synchronize();
  for (const auto& [peer, buffer] : incoming_) {
    MPI_Irecv(buffer.data_ptr(), mpi_count(buffer.numel()), MPI_FLOAT, peer, tag, comm,
              &requests_.emplace_back());
  }
  for (const auto& [peer, message] : outgoing_) {
    MPI_Isend(message.buffer.data_ptr(), mpi_count(message.buffer.numel()), MPI_FLOAT, peer, tag,
              comm, &requests_.emplace_back());
  }
}

void Windows::finish() {
  const PhaseTimer timer(Phase::exchange);
  MPI_Waitall(mpi_count(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  requests_.clear();
}

Windows& Windows::fetch() {
  start();
  finish();
  return *this;
}

bool Windows::is_local(Index window) const {
  const int rank = field_->layout().comm().rank();
  return std::ranges::all_of(graph_.pins_of_edge[window],
                             [&](const Pin& pin) { return pin.owner == rank; });
}

Tensor Windows::operator[](Index window) const {
  const PhaseTimer timer(Phase::exchange);
  const Layout& layout = field_->layout();
  const Box& whole = box(window);
  const Size size = whole.coarsened(field_->stride()).size();
  Tensor values = at::empty({field_->channels(), size.rows, size.cols}, layout.machine().device());
  fill_outside(values, whole, layout.tiling().domain(), outside_);
  for (const Pin& pin : graph_.pins_of_edge[window]) {
    const bool mine = pin.owner == layout.comm().rank();
    crop(values, whole, pin.box)
        .copy_(mine ? local(pin) : in_message(incoming_.at(pin.owner), pin));
  }
  return values;
}

Tensor Windows::local(const Pin& pin) const {
  return crop(field_->stored(pin.slot), field_->layout().tiles()[pin.slot].core, pin.box);
}

Tensor Windows::in_message(const Tensor& buffer, const Pin& pin) const {
  const Index stride = field_->stride();
  const Index channels = field_->channels();
  const Size size = pin.box.coarsened(stride).size();
  return buffer.narrow(0, pin.offset / (stride * stride) * channels, size.area() * channels)
      .view({channels, size.rows, size.cols});
}

Windows::Shape with_halo(const Tiling& tiling, Index halo) {
  return [domain = tiling.domain(), halo](const Box& core) { return core.grown(halo) & domain; };
}

void for_each_tile(const Layout& layout, const std::vector<Windows*>& inputs,
                   const std::function<void(const Tile&)>& task) {
  std::vector<Tile> tiles = layout.tiles_by_row();
  const auto rim = std::ranges::stable_partition(tiles, [&](const Tile& tile) {
    return std::ranges::all_of(inputs, [&](Windows* input) { return input->is_local(tile.slot); });
  });
  const auto run = [&](std::span<const Tile> part) {
    layout.machine().for_each_on_device(std::ssize(part), [&](Index i) {
      // Nothing here is differentiated, and autograd's records cost as much as a small operation.
      const at::AutoDispatchBelowADInplaceOrView no_records;
      task(part[i]);
    });
  };
  const auto finish = [&] { std::ranges::for_each(inputs, &Windows::finish); };

  std::ranges::for_each(inputs, &Windows::start);
  layout.comm().agree([&] {
    // A few inner tiles cover the exchange. Waiting for all would hold up peers, because MPI
    // moves large messages only while it is called.
    const auto early = std::min<Index>(rim.begin() - tiles.begin(), layout.machine().threads());
    try {
      run(std::span(tiles).first(early));
    } catch (...) {
      finish();
      throw;
    }
    finish();
    run(std::span(tiles).subspan(early));
  });
}

std::vector<Tensor> gather(const Field& field, const std::vector<Hyperedge>& edges) {
  const auto mine = field.layout().comm().is_root() ? edges : std::vector<Hyperedge>();
  Windows windows(field, mine, not_a_number);
  windows.fetch();
  std::vector<Tensor> parts;
  parts.reserve(mine.size());
  for (Index i = 0; i < std::ssize(mine); ++i) parts.push_back(windows[i].cpu());
  return parts;
}

}  // namespace tessera
