#include "io/source.hpp"

#include <future>
#include <map>

namespace tessera {
namespace {

/// Values read at once: enough that rows of a file are not decoded again for each tile, and few
/// enough that the allocator reuses their memory.
constexpr Index values_per_read = Index{7} << 20;

/// This rank's tiles, in runs of neighbours along a row.
std::vector<std::vector<Tile>> runs_of(const std::vector<Tile>& tiles, Index channels) {
  std::vector<std::vector<Tile>> runs;
  for (const Tile& tile : tiles) {
    const bool extends = !runs.empty() && runs.back().back().core.right == tile.core.left &&
                         runs.back().back().core.top == tile.core.top &&
                         std::ssize(runs.back()) * tile.core.area() * channels < values_per_read;
    if (!extends) runs.emplace_back();
    runs.back().push_back(tile);
  }
  return runs;
}

}  // namespace

Source::Source(const Comm& comm, const fs::path& path, const Selection& selection) : name_(path) {
  info_ = comm.ask_root([&] { return (raster_ = open_raster(path, selection))->info(); });
  comm.agree([&] {
    if (!raster_ && !info_.sequential) raster_ = open_raster(path, selection);
  });
}

Source::Source(const Comm& comm, std::string name, const Tensor& image) : name_(std::move(name)) {
  info_ = comm.ask_root([&] { return (raster_ = raster_of(image))->info(); });
  info_.sequential = true;
}

Tensor Source::read_padded(const Box& place, const Box& wanted) const {
  const Box inside = wanted & place;
  if (inside.empty()) return at::full({info_.channels, wanted.rows(), wanted.cols()}, not_a_number);
  return reframe(raster_->read(inside.shifted(-place.top, -place.left)), inside, wanted,
                 not_a_number);
}

void Source::read(const Layout& layout, const Box& place, Index stride,
                  const std::function<void(const Tile&, const Tensor&)>& receive) const {
  if (info_.sequential) return scatter(layout, place, stride, receive);
  const auto runs = runs_of(layout.tiles_by_row(), info_.channels);
  const auto span_of = [&](std::size_t run) {
    return hull(runs[run].front().core, runs[run].back().core);
  };
  const auto start_reading = [&](std::size_t run) {
    return std::async(std::launch::async, [&, run] {
      return run < runs.size()
                 ? read_padded(place.coarsened(stride), span_of(run).coarsened(stride))
                 : Tensor();
    });
  };
  // One run is read while the one before it is stored.
  layout.comm().agree([&] {
    auto next = start_reading(0);
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const Tensor values = next.get();
      next = start_reading(run + 1);
      layout.machine().for_each_on_device(std::ssize(runs[run]), [&](Index i) {
        receive(runs[run][i], crop(values, span_of(run), runs[run][i].core));
      });
    }
  });
}

/// The root decodes one row of tiles at a time, and sends each tile to its owner.
void Source::scatter(const Layout& layout, const Box& place, Index stride,
                     const Receiver& receive) const {
  const Comm& comm = layout.comm();
  const Tiling& tiling = layout.tiling();
  const Partition& partition = layout.partition();
  for (Index first = 0; first < tiling.count(); first += tiling.counts().cols) {
    Box band = tiling.core(first);
    band.right = tiling.domain().right;
    Tensor values;
    comm.on_root([&] { values = read_padded(place.coarsened(stride), band.coarsened(stride)); });
    std::map<Index, Tensor> mine;
    for (const Index number : tiling.touching(band)) {
      const Index position = partition.position_of({0, number});
      const int owner = partition.owner(position);
      if (!comm.is_root() && owner != comm.rank()) continue;
      const Size size = tiling.core(number).coarsened(stride).size();
      const Tensor part = at::empty({info_.channels, size.rows, size.cols});
      const int count = mpi_count(part.numel());
      if (comm.is_root()) {
        part.copy_(crop(values, band, tiling.core(number)));
        if (owner != 0) MPI_Send(part.data_ptr(), count, MPI_FLOAT, owner, 0, comm.raw());
      } else {
        MPI_Recv(part.data_ptr(), count, MPI_FLOAT, 0, 0, comm.raw(), MPI_STATUS_IGNORE);
      }
      if (owner == comm.rank()) mine[position - partition.first(owner)] = part;
    }
    comm.agree([&] {
      for (const auto& [slot, part] : mine) receive(layout.tiles()[slot], part);
    });
  }
}

}  // namespace tessera
