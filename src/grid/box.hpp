#pragma once

#include <algorithm>
#include <compare>

#include "base/tensor.hpp"

namespace tessera {

struct Size {
  Index rows = 0;
  Index cols = 0;

  Index area() const { return rows * cols; }
  Index longest() const { return std::max(rows, cols); }
  auto operator<=>(const Size&) const = default;
};

/// A half-open rectangle of pixels.
struct Box {
  Index top = 0;
  Index left = 0;
  Index bottom = 0;
  Index right = 0;

  static Box of(Size size) { return {0, 0, size.rows, size.cols}; }
  static Box at(Index top, Index left, Size size) {
    return {top, left, top + size.rows, left + size.cols};
  }

  Index rows() const { return bottom - top; }
  Index cols() const { return right - left; }
  Size size() const { return {rows(), cols()}; }
  bool empty() const { return rows() <= 0 || cols() <= 0; }
  Index area() const { return empty() ? 0 : rows() * cols(); }

  Box grown(Size by) const {
    return {top - by.rows, left - by.cols, bottom + by.rows, right + by.cols};
  }
  Box grown(Index by) const { return grown({by, by}); }
  Box shifted(Index down, Index across) const { return at(top + down, left + across, size()); }
  /// The same pixels on a grid `stride` times finer.
  Box refined(Index stride) const {
    return {top * stride, left * stride, bottom * stride, right * stride};
  }
  /// The pixels of a grid `stride` times coarser that this box touches.
  Box coarsened(Index stride) const {
    return {floor_div(top, stride), floor_div(left, stride), ceil_div(bottom, stride),
            ceil_div(right, stride)};
  }
  Box operator&(const Box& other) const {
    return {std::max(top, other.top), std::max(left, other.left), std::min(bottom, other.bottom),
            std::min(right, other.right)};
  }
  bool contains(const Box& other) const { return (*this & other) == other; }
  auto operator<=>(const Box&) const = default;
};

/// The smallest box that contains both.
inline Box hull(const Box& a, const Box& b) {
  return {std::min(a.top, b.top), std::min(a.left, b.left), std::max(a.bottom, b.bottom),
          std::max(a.right, b.right)};
}

inline Size size_of(const Tensor& image) { return {image.size(-2), image.size(-1)}; }

/// A view of `part` of an image that covers `whole`. The image may be on a coarser grid.
inline Tensor crop(const Tensor& image, const Box& whole, const Box& part) {
  const Box view = part.shifted(-whole.top, -whole.left).coarsened(whole.rows() / image.size(-2));
  TORCH_CHECK(Box::of(size_of(image)).contains(view), "a crop leaves its image");
  // One view, where narrowing twice makes two and dispatches six times.
  at::DimVector shape(image.sizes());
  shape.end()[-2] = view.rows();
  shape.back() = view.cols();
  const Index first = view.top * image.stride(-2) + view.left * image.stride(-1);
  return image.as_strided(shape, image.strides(), image.storage_offset() + first);
}

/// Fills an image that covers `whole`, but for what it has of `part`.
inline void fill_outside(const Tensor& image, const Box& whole, const Box& part, double value) {
  const Box kept = whole & part;
  if (kept.empty()) return void(image.fill_(value));
  for (const Box& side : {Box{whole.top, whole.left, kept.top, whole.right},
                          Box{kept.bottom, whole.left, whole.bottom, whole.right},
                          Box{kept.top, whole.left, kept.bottom, kept.left},
                          Box{kept.top, kept.right, kept.bottom, whole.right}}) {
    if (!side.empty()) crop(image, whole, side).fill_(value);
  }
}

/// An image that covers `from`, cut and padded with `fill` to cover `to`.
inline Tensor reframe(const Tensor& image, const Box& from, const Box& to, double fill) {
  if (from.contains(to)) return crop(image, from, to);
  Tensor framed = at::empty({image.size(0), to.rows(), to.cols()}, image.options());
  fill_outside(framed, to, from, fill);
  if (const Box both = from & to; !both.empty())
    crop(framed, to, both).copy_(crop(image, from, both));
  return framed;
}

/// An image that covers `from`, cut and mirrored to cover `to`, which overlaps it.
inline Tensor mirrored(Tensor image, Box from, const Box& to) {
  image = crop(image, from, from & to);
  for (from = from & to; from != to;) {
    const Box next =
        to & from.grown({std::max<Index>(from.rows() - 1, 1), std::max<Index>(from.cols() - 1, 1)});
    const std::vector<Index> padding{from.left - next.left, next.right - from.right,
                                     from.top - next.top, next.bottom - from.bottom};
    const bool thin = std::min(from.rows(), from.cols()) == 1;
    image = thin ? at::replication_pad2d(image, padding) : at::reflection_pad2d(image, padding);
    from = next;
  }
  return image;
}

}  // namespace tessera
