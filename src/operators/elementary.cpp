#include "base/filters.hpp"
#include "operators/operator.hpp"

namespace tessera {
namespace {

class Binning : public Operator {
 public:
  explicit Binning(Index factor) : factor_(factor) {}

  Index stride() const override { return factor_; }
  Tensor apply(const Tensor& x, const Box& /*window*/) const override { return shrink(x, factor_); }
  Tensor adjoint(const Tensor& y, const Box& /*window*/) const override {
    return factor_ == 1 ? y : repeat_pixels(y / (factor_ * factor_), factor_);
  }

 private:
  Index factor_;
};

class Composition : public Operator {
 public:
  Composition(OperatorPointer first, OperatorPointer second)
      : first_(std::move(first)), second_(std::move(second)) {}

  Size reach() const override {
    return {first_->reach().rows + second_->reach().rows,
            first_->reach().cols + second_->reach().cols};
  }
  Index stride() const override { return second_->stride(); }
  bool is_stationary() const override {
    return first_->is_stationary() && second_->is_stationary();
  }
  Tensor apply(const Tensor& x, const Box& window) const override {
    return second_->apply(first_->apply(x, window), window);
  }
  Tensor adjoint(const Tensor& y, const Box& window) const override {
    return first_->adjoint(second_->adjoint(y, window), window);
  }

 private:
  OperatorPointer first_;
  OperatorPointer second_;
};

class Gradient : public Operator {
 public:
  explicit Gradient(const Box& domain) : domain_(domain) {}

  Size reach() const override { return {1, 1}; }
  Box typical_pixel() const override {
    return Box::at(domain_.top + domain_.rows() / 2, domain_.left + domain_.cols() / 2, {1, 1});
  }

  Tensor apply(const Tensor& x, const Box& window) const override {
    const Tensor y = at::empty({2 * x.size(0), x.size(1), x.size(2)}, x.options());
    for (const Index axis : {1, 2}) {
      const Box from = sources(axis, window);
      const Tensor direction = y.chunk(2)[axis - 1];
      fill_outside(direction, window, from, 0);
      Tensor differences = crop(direction, window, from);
      at::sub_out(differences, crop(x, window, next(axis, from)), crop(x, window, from));
    }
    return y;
  }

  Tensor adjoint(const Tensor& y, const Box& window) const override {
    const Tensor x = at::empty({y.size(0) / 2, y.size(1), y.size(2)}, y.options());
    fill_outside(x, window, next(1, sources(1, window)), 0);
    for (const Index axis : {1, 2}) {
      const Box from = sources(axis, window);
      const Tensor differences = crop(y.chunk(2)[axis - 1], window, from);
      const Tensor ahead = crop(x, window, next(axis, from));
      axis == 1 ? ahead.copy_(differences) : ahead.add_(differences);
      crop(x, window, from).sub_(differences);
    }
    return x;
  }

 private:
  static Box next(Index axis, const Box& box) { return box.shifted(2 - axis, axis - 1); }
  /// The pixels that have a next one along this axis.
  Box sources(Index axis, const Box& window) const {
    Box box = window & domain_;
    --(axis == 1 ? box.bottom : box.right);
    return box;
  }

  Box domain_;
};

}  // namespace

OperatorPointer make_binning(Index factor) { return std::make_shared<Binning>(factor); }

OperatorPointer compose(OperatorPointer first, OperatorPointer second) {
  return std::make_shared<Composition>(std::move(first), std::move(second));
}

OperatorPointer make_gradient(const Box& domain) { return std::make_shared<Gradient>(domain); }

}  // namespace tessera
