#include "networks/diffusion.hpp"

#include "base/error.hpp"

namespace tessera::diffusion {
namespace {

Tensor through(const Stage& stage, Tensor x, const Tensor& time) {
  for (const Layer& layer : stage) x = layer(x, time);
  return x;
}

class Ddpm : public Denoiser {
 public:
  Ddpm(Unet unet, const Tensor& betas, Prediction prediction, const Backend& backend,
       const DenoiserTraits& traits)
      : unet_(std::move(unet)),
        log_sigmas_(
            (1 / (1 - betas.to(at::kDouble)).cumprod(0) - 1).log().div_(2).to(backend.device)),
        prediction_(prediction),
        backend_(backend) {
    require(unet_.down.size() == unet_.up.size(), "the U-Net has {} stages down and {} up",
            unet_.down.size(), unet_.up.size());
    traits_ = traits;
    traits_.highest_level = std::exp(scalar(log_sigmas_[-1])) / 2;
  }

  Tensor denoise(const Tensor& noisy, const Tensor& level) const override {
    const Tensor sigma = 2 * level;
    const Tensor signal = (1 + sigma.square()).rsqrt();  // The square root of alpha-bar.
    const Tensor x = 2 * noisy - 1;
    // Outputs past the image's channels are a learned variance.
    const Tensor output = run(signal * x, step_of(sigma)).narrow(1, 0, x.size(1));
    const Tensor clean = prediction_ == Prediction::noise ? x - sigma * output
                         : prediction_ == Prediction::sample
                             ? output
                             : signal.square() * x - sigma * signal * output;
    return ((clean + 1) / 2).contiguous();
  }

 private:
  /// The step, between whole ones if need be, at which the noise is `sigma` times the signal.
  Tensor step_of(const Tensor& sigma) const {
    const Tensor wanted = sigma.flatten(1).to(at::kDouble).log();
    const Tensor below = at::searchsorted(log_sigmas_.slice(0, 1, -1), wanted);
    const Tensor low = log_sigmas_.take(below);
    return (below + ((wanted - low) / (log_sigmas_.take(below + 1) - low)).clamp_(0, 1))
        .to(at::kFloat);
  }

  Tensor run(const Tensor& input, const Tensor& steps) const {
    const Tensor waves = unet_.waves(steps).to(backend_.type);
    const Tensor time = at::silu(unet_.time2(at::silu(unet_.time1(waves))));
    Tensor x = backend_.activations(input);
    std::vector<Tensor> skips;
    for (const Stage& stage : unet_.down) skips.push_back(x = through(stage, x, time));
    x = through(unet_.middle, x, time);
    for (const Stage& stage : unet_.up) {
      x = through(stage, at::cat({x, skips.back()}, 1), time);
      skips.pop_back();
    }
    return unet_.last_conv(at::silu(unet_.last_norm(x))).to(at::kFloat);
  }

  Unet unet_;
  Tensor log_sigmas_;
  Prediction prediction_;
  Backend backend_;
};

}  // namespace

Function group_norm(Parameters& parameters, const std::string& name, Normalisation how) {
  const Tensor weight = parameters.take(name + ".weight", {-1});
  const Tensor bias = parameters.take(name + ".bias", {weight.size(0)});
  return [=](const Tensor& x) { return at::group_norm(x, how.groups, weight, bias, how.epsilon); };
}

Function linear(Parameters& parameters, const std::string& name) {
  const Tensor weight = parameters.take(name + ".weight", {-1, -1});
  const Tensor bias = parameters.take(name + ".bias", {weight.size(0)});
  return [=](const Tensor& x) { return at::linear(x, weight, bias); };
}

Conv biased_conv(Parameters& parameters, const std::string& name, Index kernel, Index stride,
                 std::optional<Index> padding) {
  parameters.take(name + ".bias", {-1});
  return {parameters, name, kernel, stride, padding};
}

Layer timeless(Function function) {
  return [function = std::move(function)](const Tensor& x, const Tensor&) { return function(x); };
}

Tensor double_size(const Tensor& x) {
  return at::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)});
}

Layer residual(Parameters& parameters, const ResidualNames& names, Normalisation how,
               Function resample) {
  const Function identity = [](const Tensor& x) { return x; };
  if (!resample) resample = identity;
  const Function norm1 = group_norm(parameters, names.norm1, how);
  const Function norm2 = group_norm(parameters, names.norm2, how);
  const Function embed = linear(parameters, names.time);
  const Conv conv1 = biased_conv(parameters, names.conv1, 3);
  const Conv conv2 = biased_conv(parameters, names.conv2, 3);
  const bool widens = conv1.inputs() != conv2.outputs();
  const Function shortcut = widens ? biased_conv(parameters, names.shortcut, 1) : identity;
  return [=](const Tensor& x, const Tensor& time) {
    Tensor h = conv1(resample(at::silu(norm1(x))));
    const auto terms = embed(time).view({time.size(0), -1, 1, 1}).split(h.size(1), 1);
    h = terms.size() == 2 ? norm2(h) * (1 + terms[0]) + terms[1] : norm2(h + terms[0]);
    return conv2(at::silu(h)).add_(shortcut(resample(x)));
  };
}

Layer attention(Function norm, Function project, Function output) {
  return [norm = std::move(norm), project = std::move(project), output = std::move(output)](
             const Tensor& x, const Tensor&) {
    const Tensor qkv = project(norm(x).flatten(2).transpose(1, 2));
    const Tensor mixed = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
    return x + output(mixed.transpose(1, 2).flatten(2))
                   .transpose(1, 2)
                   .unflatten(2, {x.size(2), x.size(3)});
  };
}

Function step_waves(Index count, double shift, bool cosines_first) {
  const Index half = count / 2;
  const double rate = -std::log(1e4) / (static_cast<double>(half) - shift);
  return [=](const Tensor& steps) {
    const Tensor angles = steps * (at::arange(half, steps.options()) * rate).exp();
    return at::cat({angles.sin(), angles.cos()}, 1).roll(cosines_first ? half : 0, 1);
  };
}

std::unique_ptr<Denoiser> make_denoiser(Unet unet, const Tensor& betas, Prediction prediction,
                                        const Backend& backend, const DenoiserTraits& traits) {
  return std::make_unique<Ddpm>(std::move(unet), betas, prediction, backend, traits);
}

}  // namespace tessera::diffusion
