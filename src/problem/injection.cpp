#include "problem/injection.hpp"

#include "base/error.hpp"

namespace tessera {
namespace {

/// An image over `window` with value(source) within `radius` of each source.
Tensor stamp(const Injection& injection, const Box& output, const Box& window, Index radius,
             const std::function<double(Index)>& value) {
  const Tensor image = at::zeros({1, window.rows(), window.cols()});
  for (Index source = 0; source < injection.count; ++source) {
    const Box part = injection.place(source, output).grown(radius) & window;
    if (!part.empty()) crop(image, window, part).fill_(value(source));
  }
  return image;
}

}  // namespace

double faint_flux(const Posterior& posterior) {
  const Operator& optics = *posterior.optics;
  const Box pixel = Box::of({1, 1});
  const Box window =
      pixel.grown(optics.reach()).coarsened(optics.stride()).refined(optics.stride());
  const Tensor point = reframe(at::ones({posterior.channels(), 1, 1}), pixel, window, 0);
  return scalar((posterior.noise * posterior.units.scale).max()) /
         scalar(optics.apply(point, window).max());
}

Box Injection::place(Index source, const Box& output) const {
  const Index across =
      ceil_index(std::sqrt(static_cast<double>(count) * ratio(output.cols(), output.rows())));
  const Index down = ceil_div(count, across);
  require(std::min(output.rows() / down, output.cols() / across) > 4 * radius,
          "--sources {}: they would touch in an image this small", count);
  return Box::at(output.top + (2 * (source / across) + 1) * output.rows() / (2 * down),
                 output.left + (2 * (source % across) + 1) * output.cols() / (2 * across), {1, 1});
}

double Injection::flux_of(Index source) const {
  return flux[0] > 0 ? geometric(flux[0], flux[1], ratio(source, std::max<Index>(1, count - 1)))
                     : 0;
}

void Injection::add_to(Posterior& posterior, const Box& output, std::optional<double> gain) const {
  const Operator& optics = *posterior.optics;
  for_each_tile(*posterior.layout, {}, [&](const Tile& tile) {
    const Box window = tile.core.grown(round_up(optics.reach().longest(), optics.stride()));
    const Tensor points =
        stamp(*this, output, window, 0, [&](Index source) { return flux_of(source); });
    if (!any_true(points)) return;
    const Tensor data = posterior.data[tile];
    Tensor light = crop(optics.apply(points.to(data.device()).repeat({data.size(0), 1, 1}), window),
                        window, tile.core);
    if (gain)
      light = (NoiseKey(0) / "injection").poisson((light * *gain).relu(), tile.core) / *gain;
    posterior.data.set(tile, data + light);
  });
}

Regions Injection::apertures(const Layout& layout, const Box& output) const {
  Field labels(layout, 1);
  for_each_tile(layout, {}, [&](const Tile& tile) {
    labels.set(tile, stamp(*this, output, tile.core, radius,
                           [](Index source) { return static_cast<double>(source + 1); }));
  });
  return Regions(labels);
}

}  // namespace tessera
