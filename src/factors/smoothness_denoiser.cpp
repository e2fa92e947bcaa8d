#include "factors/smoothness_denoiser.hpp"

#include "operators/fourier.hpp"

namespace tessera {
namespace {

class SmoothnessDenoiser : public Denoiser {
 public:
  explicit SmoothnessDenoiser(Tensor weight) : weight_(std::move(weight)) {
    traits_ = {.name = "Gaussian",
               .channels = weight_.size(0),
               .reach = 64,
               .halo = 32,
               .takes_level_map = true};
  }

  /// Mirroring makes a periodic filter obey the prior's free edges.
  Tensor denoise(const Tensor& noisy, const Tensor& level) const override {
    const auto [rows, cols] = size_of(noisy);
    const Tensor tall = at::cat({noisy, noisy.flip(-2)}, -2);
    const Size size{2 * rows, 2 * cols};
    const Tensor laplacian = laplacians_.get(
        size, noisy.device(), [&] { return laplacian_spectrum(size, noisy.device()); });
    const Tensor gain = 1 / (1 + weight_ * level.square().mean({2, 3}, true) * laplacian);
    return filter(at::cat({tall, tall.flip(-1)}, -1), gain).slice(-2, 0, rows).slice(-1, 0, cols);
  }

 private:
  Tensor weight_;
  SpectrumCache laplacians_;
};

}  // namespace

std::shared_ptr<const Denoiser> make_smoothness_denoiser(const Tensor& weight) {
  return std::make_shared<SmoothnessDenoiser>(weight);
}

}  // namespace tessera
