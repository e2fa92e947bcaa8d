#pragma once

#include <functional>
#include <map>
#include <vector>

#include "grid/field.hpp"
#include "grid/hypergraph.hpp"

namespace tessera {

/// Fixed boxes of a field, whoever owns them. The exchange is planned once and repeated at will.
class Windows {
 public:
  using Shape = std::function<Box(const Box& core)>;

  /// Collective. Pixels outside the field's domain read as `outside`.
  Windows(const Field& field, std::vector<Hyperedge> edges, double outside = 0);
  /// Collective. One window for each of the tiles of `readers`, from the field's layer of the same
  /// number, or from its only one.
  Windows(const Field& field, const Layout& readers, const Shape& shape, double outside = 0);

  /// Collective. Until finish, only local windows may be read, and the field may not change.
  void start();
  void finish();
  /// Collective: start, then finish.
  Windows& fetch();

  bool is_local(Index window) const;
  const Box& box(Index window) const { return edges_[window].box; }
  /// A copy of the window, on the machine's device. Thread-safe.
  Tensor operator[](Index window) const;

 private:
  struct Outgoing {
    std::vector<Pin> pins;
    Tensor buffer;
  };

  Tensor local(const Pin& pin) const;
  Tensor in_message(const Tensor& buffer, const Pin& pin) const;

  const Field* field_;
  std::vector<Hyperedge> edges_;
  double outside_;
  Hypergraph graph_;
  std::map<int, Tensor> incoming_;
  std::map<int, Outgoing> outgoing_;
  std::vector<MPI_Request> requests_;
};

/// Cores grown by `halo`, within the domain.
Windows::Shape with_halo(const Tiling& tiling, Index halo);

/// Collective. Exchanges `inputs` and runs `task` on each of this rank's tiles, beginning with
/// those that need nothing from other ranks. If a task throws, every rank throws.
void for_each_tile(const Layout& layout, const std::vector<Windows*>& inputs,
                   const std::function<void(const Tile&)>& task);

/// Collective. The root gets these boxes of the field, on the host; other ranks get nothing.
std::vector<Tensor> gather(const Field& field, const std::vector<Hyperedge>& edges);

}  // namespace tessera
