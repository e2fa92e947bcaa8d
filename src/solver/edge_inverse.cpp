#include "solver/edge_inverse.hpp"

namespace tessera {
namespace {

/// Past this, the matrices cost more to make and to keep than iterating does.
constexpr Index most_entries = 1 << 22;
/// Probing rounds to float32, and this magnifies that.
constexpr double worst_condition = 2e4;

}  // namespace

EdgeInverse::EdgeInverse(const LinearMap& system, const Tensor& like, const Box& strip,
                         const Box& unknown, const Margin& sources)
    : is_upright_(sources.is_upright) {
  const auto lines_in = [&](const Box& part) {
    return is_upright_ ? Lines{part.left - strip.left, part.cols()}
                       : Lines{part.top - strip.top, part.rows()};
  };
  unknown_ = lines_in(unknown);
  sources_ = lines_in(sources.box & unknown);
  const Index frequencies = lines_of(like, unknown_).size(2) / 2 + 1;
  if (like.size(0) * unknown_.count * unknown_.count * frequencies > most_entries) return;

  const Index middle = is_upright_ ? unknown.top - strip.top + unknown.rows() / 2
                                   : unknown.left - strip.left + unknown.cols() / 2;
  std::vector<Tensor> responses;
  for (Index line = 0; line < unknown_.count; ++line) {
    const Tensor pixel = at::zeros_like(like);
    lines_of(pixel, unknown_).select(2, middle).select(1, line).fill_(1);
    responses.push_back(lines_of(system(pixel), unknown_));
  }
  const Tensor matrices =
      at::fft_rfft(at::stack(responses).cpu().roll(-middle, 3)).permute({1, 3, 2, 0});
  const Index first_source = sources_.first - unknown_.first;
  const Tensor units =
      at::eye(unknown_.count, matrices.options()).narrow(1, first_source, sources_.count);
  const Tensor inverses = std::get<0>(
      at::linalg_solve_ex(matrices, units.expand({matrices.size(0), frequencies, -1, -1})));
  // The sources include the pixels beyond the frame, which the data hold least.
  const auto largest = [](const Tensor& all, Index first_row) {
    return at::real(all).diagonal(-first_row, 2, 3).abs().amax(2);
  };
  if (scalar((largest(matrices, 0) * largest(inverses, first_source)).max()) < worst_condition)
    inverses_ = inverses.permute({3, 0, 2, 1}).contiguous().to(like.device());
}

Tensor EdgeInverse::lines_of(const Tensor& image, Lines lines) const {
  return (is_upright_ ? image.transpose(1, 2) : image).narrow(1, lines.first, lines.count);
}

void EdgeInverse::add_solution(const Tensor& right, const Tensor& x) const {
  const Tensor sources = at::fft_rfft(lines_of(right, sources_)).contiguous();
  const Tensor solution = inverses_[0] * sources.narrow(1, 0, 1);
  for (Index line = 1; line < sources_.count; ++line)
    solution.addcmul_(inverses_[line], sources.narrow(1, line, 1));
  const Tensor unknown = lines_of(x, unknown_);
  unknown.add_(at::fft_irfft(solution, unknown.size(2)));
}

}  // namespace tessera
