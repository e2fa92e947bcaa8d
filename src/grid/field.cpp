#include "grid/field.hpp"

#include <atomic>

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
}

Field::Field(const Layout& layout, Index channels, Index stride)
    : layout_(&layout), channels_(channels), stride_(stride) {
  clear();
}

void Field::clear() {
  // A broadcast zero takes no memory until the tile is set.
  const Tensor zero = at::zeros({}, layout_->storage());
  tiles_.clear();
  for (const Tile& tile : layout_->tiles()) {
    const Box box = tile.core.coarsened(stride_);
    tiles_.push_back(zero.expand({channels_, box.rows(), box.cols()}));
  }
}

Tensor Field::operator[](const Tile& tile) const {
  return tiles_[tile.slot].to(layout_->machine().device(), at::kFloat);
}

void Field::set(const Tile& tile, const Tensor& values) {
  Tensor& stored = tiles_[tile.slot];
  const bool shared = stored.use_count() > 1 || stored.storage().use_count() > 1;
  if (shared || !stored.is_contiguous() || stored.dtype() != at::kFloat) {
    const bool streamed = layout_->storage() != layout_->machine().device();
    stored = at::empty(stored.sizes(), at::device(layout_->storage()).pinned_memory(streamed));
  }
  stored.copy_(values);
}

void Field::set_compact(const Tile& tile, const Tensor& values) {
  for (const auto type : {at::kShort, at::kUInt16}) {
    const Tensor small = values.to(type, false, true, at::MemoryFormat::Contiguous);
    if (small.to(at::kFloat).equal(values)) {
      tiles_[tile.slot] = small.to(layout_->storage());
      return;
    }
  }
  set(tile, values);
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
