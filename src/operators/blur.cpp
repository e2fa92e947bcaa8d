#include <thread>

#include "operators/fourier.hpp"
#include "operators/operator.hpp"

namespace tessera {
namespace {

Size reach_of(const Tensor& psf) { return {psf.size(-2) / 2, psf.size(-1) / 2}; }

Tensor transfer_function(const Tensor& psf, Size size, at::Device device) {
  const Tensor padded = at::constant_pad_nd(
      psf.to(device), {0, size.cols - psf.size(-1), 0, size.rows - psf.size(-2)});
  return to_spectrum(padded.roll({-reach_of(psf).rows, -reach_of(psf).cols}, {-2, -1}));
}

class Blur : public Operator {
 public:
  explicit Blur(Tensor psf) : psf_(std::move(psf)) {}

  Size reach() const override { return reach_of(psf_); }
  Tensor apply(const Tensor& x, const Box& /*window*/) const override {
    return filter(x, transfer(x)[0]);
  }
  Tensor adjoint(const Tensor& y, const Box& /*window*/) const override {
    return filter(y, transfer(y)[1]);
  }

 private:
  /// The transfer function and its conjugate.
  Tensor transfer(const Tensor& image) const {
    return cache_.get(size_of(image), image.device(), [&] {
      const Tensor forward = transfer_function(psf_, size_of(image), image.device());
      return at::stack({forward, forward.conj_physical()});
    });
  }

  Tensor psf_;
  SpectrumCache cache_;
};

/// Each source pixel is shared among the nearest PSFs and then blurred, which conserves its flux.
class VaryingBlur : public Operator {
 public:
  VaryingBlur(Tensor psfs, const Box& frame) : psfs_(std::move(psfs)), frame_(frame) {}

  Size reach() const override { return reach_of(psfs_); }
  bool is_stationary() const override { return false; }

  Tensor apply(const Tensor& x, const Box& window) const override {
    Tensor sum;
    for (const auto& [share, transfer] : nodes(window, x.device())) {
      const Tensor part = to_spectrum(share * x);
      sum = sum.defined() ? sum.addcmul_(part, transfer) : part.mul_(transfer);
    }
    return from_spectrum(sum, size_of(x));
  }

  Tensor adjoint(const Tensor& y, const Box& window) const override {
    const Tensor spectrum = to_spectrum(y);
    Tensor sum = at::zeros_like(y);
    for (const auto& [share, transfer] : nodes(window, y.device())) {
      sum.addcmul_(share, from_spectrum(spectrum * transfer.conj(), size_of(y)));
    }
    return sum;
  }

 private:
  /// For each node along one axis that matters from `first` to `last`, its share of those pixels.
  static std::map<Index, Tensor> shares(Index first, Index last, Index length, Index count) {
    const Tensor place = ((at::arange(first, last, at::kDouble) + 0.5) * ratio(count, length) - 0.5)
                             .clamp(0, count - 1);
    std::map<Index, Tensor> found;
    for (auto node = static_cast<Index>(scalar(place[0])); node <= ceil_index(scalar(place[-1]));
         ++node) {
      found[node] = (1 - (place - node).abs()).clamp_min(0).to(at::kFloat);
    }
    return found;
  }

  /// Each node's share of the window's pixels, and its transfer function.
  using Nodes = std::vector<std::pair<Tensor, Tensor>>;

  /// A solve applies the blur to one window many times, so each thread keeps its last.
  const Nodes& nodes(const Box& window, at::Device device) const {
    std::unique_lock lock(mutex_);
    auto& [last_window, last] = last_nodes_[{std::this_thread::get_id(), device.type()}];
    lock.unlock();
    if (last_window != window) last = find_nodes(window, device);
    last_window = window;
    return last;
  }

  Nodes find_nodes(const Box& window, at::Device device) const {
    Nodes found;
    const Box part = window.shifted(-frame_.top, -frame_.left);
    for (const auto& [row, down] : shares(part.top, part.bottom, frame_.rows(), psfs_.size(0))) {
      for (const auto& [col, across] :
           shares(part.left, part.right, frame_.cols(), psfs_.size(1))) {
        found.emplace_back(at::outer(down.to(device), across.to(device)),
                           transfer_function(psfs_[row][col], window.size(), device));
      }
    }
    return found;
  }

  Tensor psfs_;
  Box frame_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::thread::id, at::DeviceType>, std::pair<Box, Nodes>> last_nodes_;
};

}  // namespace

OperatorPointer make_blur(const Tensor& psf) { return std::make_shared<Blur>(psf); }

OperatorPointer make_varying_blur(const Tensor& psfs, const Box& frame) {
  return std::make_shared<VaryingBlur>(psfs, frame);
}

}  // namespace tessera
