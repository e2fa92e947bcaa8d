#include "base/error.hpp"
#include "networks/architectures.hpp"

namespace tessera {
namespace {

Tensor with_level_plane(const Tensor& x, const Tensor& level) {
  return at::cat({x, level.mean(1, /*keepdim=*/true).expand({x.size(0), 1, x.size(2), x.size(3)})},
                 1);
}

std::vector<Conv> plain_layers(Parameters& parameters) {
  std::vector<Conv> layers;
  const auto add_series = [&](const std::string& prefix, Index step) {
    for (Index i = 0; parameters.has(fmt::format("{}.{}.weight", prefix, i)); i += step) {
      layers.emplace_back(parameters, fmt::format("{}.{}", prefix, i), 3);
    }
  };
  if (parameters.has("in_conv.weight")) {
    layers.emplace_back(parameters, "in_conv", 3);
    add_series("conv_list", 1);
    layers.emplace_back(parameters, "out_conv", 3);
  } else {
    add_series("model", 2);
  }
  return layers;
}

/// FFDNet works on 2 x 2 blocks and predicts the image. DnCNN guesses the level, and predicts the
/// noise, which deepinv's version negates.
class PlainCnn : public Denoiser {
 public:
  explicit PlainCnn(Parameters& parameters)
      : backend_(parameters.backend()),
        layers_(plain_layers(parameters)),
        is_ffdnet_(layers_.front().inputs() == layers_.back().outputs() + 1),
        noise_sign_(parameters.has("in_conv.weight") ? -1 : 1) {
    const Index stride = is_ffdnet_ ? 2 : 1;
    traits_ = {.name = is_ffdnet_ ? "FFDNet" : "DnCNN",
               .channels = layers_.back().outputs() / (stride * stride),
               .stride = stride,
               .reach = stride * std::ssize(layers_),
               .halo = 14,
               .highest_level = (is_ffdnet_ ? 75 : 55) / 255.0,
               .takes_level_map = true};
  }

  Tensor denoise(const Tensor& noisy, const Tensor& level) const override {
    if (!is_ffdnet_) return noisy - noise_sign_ * run(noisy);
    const Tensor half_level = level.size(-1) > 1 ? at::avg_pool2d(level, 2) : level;
    return at::pixel_shuffle(run(with_level_plane(at::pixel_unshuffle(noisy, 2), half_level)), 2);
  }

 private:
  Tensor run(const Tensor& input) const {
    Tensor x = backend_.activations(input);
    for (const Conv& layer : std::span(layers_).first(layers_.size() - 1))
      x = layer(x, Activation::relu);
    return layers_.back()(x).to(at::kFloat, false, false, at::MemoryFormat::Contiguous);
  }

  Backend backend_;
  std::vector<Conv> layers_;
  bool is_ffdnet_;
  int noise_sign_;
};

class Drunet : public Denoiser {
 public:
  explicit Drunet(Parameters& parameters)
      : backend_(parameters.backend()),
        head_(parameters, "m_head", 3),
        body_(parameters, Activation::relu, "m_body.", ".res"),
        tail_(parameters, "m_tail", 3) {
    for (const int i : {1, 2, 3}) {
      const ResidualBlocks encode(parameters, Activation::relu, fmt::format("m_down{}.", i),
                                  ".res");
      levels_.push_back(
          {encode, Conv(parameters, fmt::format("m_down{}.{}", i, encode.count()), 2, 2),
           parameters.take(fmt::format("m_up{}.0.weight", i), {-1, -1, 2, 2}),
           ResidualBlocks(parameters, Activation::relu, fmt::format("m_up{}.", i), ".res", 1)});
    }
    traits_ = {.name = "DRUNet",
               .channels = tail_.outputs(),
               .stride = 8,
               .reach = 44 * body_.count() + 16,
               .halo = 24,
               .highest_level = 50 / 255.0,
               .takes_level_map = true};
  }

  Tensor denoise(const Tensor& noisy, const Tensor& level) const override {
    return tail_(unet(head_(backend_.activations(with_level_plane(noisy, level))), 0))
        .to(at::kFloat)
        .contiguous();
  }

 private:
  struct Level {
    ResidualBlocks encode;
    Conv down;
    Tensor up;
    ResidualBlocks decode;
  };

  /// Blocks work in place, and their input here is also a skip connection.
  Tensor unet(const Tensor& x, std::size_t depth) const {
    if (depth == levels_.size()) return x + body_(x.clone());
    const Level& level = levels_[depth];
    const Tensor coarse = unet(level.down(level.encode(x.clone())), depth + 1);
    return x + level.decode(at::conv_transpose2d(coarse, level.up, {}, 2));
  }

  Backend backend_;
  Conv head_;
  std::vector<Level> levels_;
  ResidualBlocks body_;
  Conv tail_;
};

}  // namespace

std::unique_ptr<Denoiser> make_plain_cnn(Parameters& parameters) {
  return std::make_unique<PlainCnn>(parameters);
}

std::unique_ptr<Denoiser> make_drunet(Parameters& parameters) {
  return std::make_unique<Drunet>(parameters);
}

}  // namespace tessera
