#pragma once

#include "grid/field.hpp"
#include "io/raster.hpp"

namespace tessera {

/// An image that all ranks read together.
class Source {
 public:
  /// Collective.
  Source(const Comm& comm, const fs::path& path, const Selection& selection = {});
  /// Collective. Only the root's `image` is used.
  Source(const Comm& comm, std::string name, const Tensor& image);

  const std::string& name() const { return name_; }
  const RasterInfo& info() const { return info_; }

  /// Collective. Calls `receive`, from several threads, with each of this rank's tiles of a
  /// one-layer layout. The image covers `place`, with pixels `stride` times the layout's; elsewhere
  /// the values are NaN.
  void read(const Layout& layout, const Box& place, Index stride,
            const std::function<void(const Tile&, const Tensor&)>& receive) const;

 private:
  using Receiver = std::function<void(const Tile&, const Tensor&)>;

  void scatter(const Layout& layout, const Box& place, Index stride, const Receiver& receive) const;
  Tensor read_padded(const Box& place, const Box& wanted) const;

  std::string name_;
  RasterInfo info_;
  std::unique_ptr<Raster> raster_;  // Only on the root, if the file is sequential.
};

}  // namespace tessera
