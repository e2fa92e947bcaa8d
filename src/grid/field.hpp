#pragma once

#include <map>
#include <vector>

#include "grid/tiling.hpp"
#include "parallel/machine.hpp"

namespace tessera {

/// One of this rank's tiles.
struct Tile {
  Index slot;  ///< Its place among this rank's tiles.
  Index layer;
  Index number;  ///< Its number in the Tiling.
  Box core;
};

/// Which rank holds which tile. Layers are independent copies of the domain: chains, or cycles that
/// run side by side so that a small image still fills every core.
class Layout {
 public:
  Layout(const Machine& machine, const Tiling& tiling, Index layers, at::Device storage);

  const Machine& machine() const { return machine_; }
  const Comm& comm() const { return machine_.comm(); }
  const Tiling& tiling() const { return tiling_; }
  const Partition& partition() const { return partition_; }
  Index layers() const { return layers_; }
  /// Where fields rest. They are computed on the machine's device.
  at::Device storage() const { return storage_; }
  const std::vector<Tile>& tiles() const { return tiles_; }
  /// The same, in the order in which a file holds them.
  const std::vector<Tile>& tiles_by_row() const { return tiles_by_row_; }

 private:
  const Machine& machine_;
  Tiling tiling_;
  Partition partition_;
  Index layers_;
  at::Device storage_;
  std::vector<Tile> tiles_;
  std::vector<Tile> tiles_by_row_;
};

/// A tiled array, at first zero. With a stride, one pixel covers stride x stride of the tiling's.
/// Boxes are always in the tiling's coordinates.
class Field {
 public:
  Field(const Layout& layout, Index channels, Index stride = 1);
  Field(Field&&) = default;
  Field& operator=(Field&&) = default;
  ~Field() = default;

  const Layout& layout() const { return *layout_; }
  Index channels() const { return channels_; }
  Index stride() const { return stride_; }

  /// The tile's values on the machine's device. Do not change them; set may.
  Tensor operator[](const Tile& tile) const;
  void set(const Tile& tile, const Tensor& values);
  /// Sets the tile to what `edit` makes of its values. Editing them in place saves a copy.
  void change(const Tile& tile, const std::function<void(Tensor&)>& edit);
  /// Like set, but keeps 16-bit whole numbers in 16 bits.
  void set_compact(const Tile& tile, const Tensor& values);
  /// The tile as it rests, of whatever type and on whatever device.
  const Tensor& stored(Index slot) const { return tiles_[slot]; }
  /// Frees the memory, and makes the field zero.
  void clear();

  /// Collective. The same on any number of ranks.
  Index checksum() const;

 private:
  bool has_room(const Tile& tile) const;
  Tensor room_for(const Tile& tile, at::ScalarType type);

  const Layout* layout_;
  Index channels_;
  Index stride_;
  std::vector<Tensor> tiles_;
  // Tiles share a block. Taken one by one, each would strand freed temporaries of its own size,
  // which glibc cannot reuse for aligned memory.
  std::map<std::size_t, Tensor> blocks_;  // By the size of an element.
  std::vector<Index> offsets_{0};
};

}  // namespace tessera
