#include "base/filters.hpp"
#include "base/fused.hpp"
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
    return net_inflow(y, window, [&](Index axis, const Box& from, const Tensor& flow) {
      flow.copy_(crop(y.chunk(2)[axis - 1], window, from));
    });
  }

  Tensor pull(const Tensor& x, const Tensor& target, const Tensor& weight,
              const Box& window) const override {
    const auto formula = [](const auto& here, const auto& ahead, const auto& t, const auto& w) {
      return std::array{w * (t - (ahead - here))};
    };
    return net_inflow(target, window, [&](Index axis, const Box& from, const Tensor& flow) {
      const auto part_of = [&](const Tensor& both) {
        return crop(both.expand_as(target).chunk(2)[axis - 1], window, from);
      };
      fuse_into(flow, formula, crop(x, window, from), crop(x, window, next(axis, from)),
                part_of(target), part_of(weight));
    });
  }

 private:
  /// What each pixel gains, once `write` has said what flows from each to the next along each axis.
  Tensor net_inflow(const Tensor& like, const Box& window, const auto& write) const {
    const Box wider{window.top - 1, window.left - 1, window.bottom, window.right};
    const auto flows =
        at::empty({like.size(0), wider.rows(), wider.cols()}, like.options()).chunk(2);
    for (const Index axis : {1, 2}) {
      const Box from = sources(axis, window);
      fill_outside(flows[axis - 1], wider, from, 0);
      write(axis, from, crop(flows[axis - 1], wider, from));
    }
    const auto formula = [](const auto& above, const auto& below, const auto& left,
                            const auto& right) { return std::array{above - below + left - right}; };
    return fused(formula, crop(flows[0], wider, window.shifted(-1, 0)),
                 crop(flows[0], wider, window), crop(flows[1], wider, window.shifted(0, -1)),
                 crop(flows[1], wider, window));
  }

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
