#include "grid/field.hpp"

#include <atomic>
#include <mutex>

#include "base/files.hpp"

namespace tessera {

Layout::Layout(const Machine& machine, const Tiling& tiling, Index layers, at::Device storage)
    : machine_(machine),
      tiling_(tiling),
      partition_(tiling.counts(), layers, machine.comm().size()),
      layers_(layers),
      storage_(storage) {
  const Index first = partition_.first(comm().rank());
  for (Index position = first; position < partition_.first(comm().rank() + 1); ++position) {
    const auto [layer, number] = partition_.place_of(position);
    tiles_.push_back({position - first, layer, number, tiling.core(number)});
  }
  tiles_by_row_ = tiles_;
  std::ranges::sort(tiles_by_row_, {},
                    [](const Tile& tile) { return std::pair(tile.layer, tile.number); });
}

Field::Field(const Layout& layout, Index channels, Index stride)
    : layout_(&layout), channels_(channels), stride_(stride) {
  clear();
  constexpr Index cache_line = 16;
  for (const Tensor& tile : tiles_)
    offsets_.push_back(offsets_.back() + round_up(tile.numel(), cache_line));
}

void Field::clear() {
  // A broadcast zero takes no memory until the tile is set.
  const Tensor zero = at::zeros({}, layout_->storage());
  tiles_.clear();
  blocks_.clear();
  for (const Tile& tile : layout_->tiles()) {
    const Box box = tile.core.coarsened(stride_);
    tiles_.push_back(zero.expand({channels_, box.rows(), box.cols()}));
  }
}

Tensor Field::operator[](const Tile& tile) const {
  return tiles_[tile.slot].to(layout_->machine().device(), at::kFloat);
}

Tensor Field::room_for(const Tile& tile, at::ScalarType type) {
  const at::IntArrayRef shape = tiles_[tile.slot].sizes();
  const at::TensorOptions options = at::device(layout_->storage()).dtype(type);
  if (layout_->storage() != layout_->machine().device())
    return at::empty(shape, options.pinned_memory(true));
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Tensor& block = blocks_[at::elementSize(type)];
  if (!block.defined()) block = at::empty(offsets_.back(), options);
  return block.view(type).narrow(0, offsets_[tile.slot], tiles_[tile.slot].numel()).view(shape);
}

bool Field::has_room(const Tile& tile) const {
  const Tensor& stored = tiles_[tile.slot];
  const bool may_be_broadcast = stored.numel() == 1 || !stored.is_contiguous();
  return !may_be_broadcast && stored.dtype() == at::kFloat;
}

void Field::set(const Tile& tile, const Tensor& values) {
  if (!has_room(tile)) tiles_[tile.slot] = room_for(tile, at::kFloat);
  tiles_[tile.slot].copy_(values);
}

void Field::change(const Tile& tile, const std::function<void(Tensor&)>& edit) {
  Tensor values = has_room(tile) ? (*this)[tile] : (*this)[tile].clone();
  edit(values);
  set(tile, values);
}

void Field::set_compact(const Tile& tile, const Tensor& values) {
  for (const auto type : {at::kShort, at::kUInt16}) {
    const Tensor small = values.to(type);
    if (small.to(at::kFloat).equal(values)) {
      tiles_[tile.slot] = room_for(tile, type).copy_(small);
      return;
    }
  }
  // Such tiles are few, and do not merit a block.
  tiles_[tile.slot] = values.to(layout_->storage(), at::kFloat, false, true).contiguous();
}

Index Field::checksum() const {
  std::atomic<Index> sum = 0;
  layout_->machine().for_each_on_device(std::ssize(tiles_), [&](Index slot) {
    const Tile& tile = layout_->tiles()[slot];
    const Tensor values = tiles_[slot].to(at::kCPU, at::kFloat).contiguous();
    const Index place = tile.layer * layout_->tiling().count() + tile.number;
    sum += checksum_of(values.data_ptr(), values.nbytes(), place);
  });
  return layout_->comm().sum(sum);
}

}  // namespace tessera
