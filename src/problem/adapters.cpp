#include "problem/adapters.hpp"

namespace tessera {
namespace {

template <class Function>
Tensor through_views(const Tensor& input, const Box& box, Function function) {
  const Tensor from = input.cpu().contiguous();
  const Tensor to = at::zeros_like(from);
  function(
      ConstView{elements<float>(from), from.size(0), box.rows(), box.cols(), box.top, box.left},
      View{elements<float>(to), from.size(0), box.rows(), box.cols(), box.top, box.left});
  return to.to(input.device());
}

class OperatorAdapter : public Operator {
 public:
  explicit OperatorAdapter(std::shared_ptr<const CustomOperator> custom)
      : custom_(std::move(custom)) {}

  Size reach() const override { return {custom_->reach(), custom_->reach()}; }
  bool is_stationary() const override { return false; }
  Tensor apply(const Tensor& x, const Box& window) const override {
    return through_views(x, window, [&](ConstView from, View to) { custom_->apply(from, to); });
  }
  Tensor adjoint(const Tensor& y, const Box& window) const override {
    return through_views(y, window, [&](ConstView from, View to) { custom_->adjoint(from, to); });
  }

 private:
  std::shared_ptr<const CustomOperator> custom_;
};

class LikelihoodAdapter : public Likelihood {
 public:
  LikelihoodAdapter(std::shared_ptr<const CustomLikelihood> custom, Units units)
      : custom_(std::move(custom)), units_(std::move(units)) {}

  Tensor energy(const Readings& readings, const Tensor& model) const override {
    return each(readings, model, 0, [&](double y, double m) { return custom_->energy(y, m); });
  }
  Tensor gradient(const Readings& readings, const Tensor& model) const override {
    return each(readings, model, 1, [&](double y, double m) { return custom_->gradient(y, m); });
  }
  Tensor variance(const Readings& readings, const Tensor& model) const override {
    return each(readings, model, -2, [&](double, double m) { return custom_->variance(m); });
  }
  GaussianData near(const Readings& readings, const Tensor& model,
                    const Tensor& /*doubt*/) const override {
    const Tensor spread = variance(readings, model);
    return {(model - spread * gradient(readings, model)).masked_fill_(readings.seen == 0, 0),
            spread, readings.seen};
  }

 private:
  /// `function` of each pixel in the input's units, times the scale to `power`.
  template <class Function>
  Tensor each(const Readings& readings, const Tensor& model, int power, Function function) const {
    const auto on_host = [&](const Tensor& level) {
      return units_.to_input(level).to(at::kCPU, at::kDouble).contiguous();
    };
    const Tensor values = on_host(readings.value);
    const Tensor models = on_host(model);
    std::ranges::transform(elements<double>(values), elements<double>(models),
                           models.data_ptr<double>(), function);
    return (models * units_.scale.to(at::kCPU, at::kDouble).pow(power)).to(model.options());
  }

  std::shared_ptr<const CustomLikelihood> custom_;
  Units units_;
};

class DenoiserAdapter : public Denoiser {
 public:
  explicit DenoiserAdapter(std::shared_ptr<const CustomDenoiser> custom)
      : custom_(std::move(custom)) {
    traits_ = {.name = custom_->name(), .reach = custom_->reach(), .halo = custom_->reach()};
  }

  Tensor denoise(const Tensor& noisy, const Tensor& level) const override {
    return through_views(
               noisy[0], Box::of(size_of(noisy)),
               [&](ConstView from, View to) { custom_->denoise(from, scalar(level), to); })
        .unsqueeze(0);
  }

 private:
  std::shared_ptr<const CustomDenoiser> custom_;
};

}  // namespace

OperatorPointer adapt(std::shared_ptr<const CustomOperator> custom) {
  return std::make_shared<OperatorAdapter>(std::move(custom));
}

LikelihoodPointer adapt(std::shared_ptr<const CustomLikelihood> custom, const Units& units) {
  return std::make_shared<LikelihoodAdapter>(std::move(custom), units);
}

std::shared_ptr<const Denoiser> adapt(std::shared_ptr<const CustomDenoiser> custom) {
  return std::make_shared<DenoiserAdapter>(std::move(custom));
}

}  // namespace tessera
