#pragma once

#include "estimates/regions.hpp"
#include "factors/posterior.hpp"

namespace tessera {

/// Point sources of known flux, added to the user's data. They sit on a lattice over the output,
/// far enough apart not to touch.
struct Injection {
  Index count = 25;
  /// Of the square round each source in which its flux is measured.
  Index radius = 3;
  /// Fluxes run geometrically from the first to the second. With zeros, nothing is added.
  std::array<double, 2> flux{};

  Box place(Index source, const Box& output) const;
  double flux_of(Index source) const;

  /// Collective. With a gain, the sources bring their own photon noise.
  void add_to(Posterior& posterior, const Box& output, std::optional<double> gain) const;
  /// Collective. Source i has the label i + 1.
  Regions apertures(const Layout& layout, const Box& output) const;
};

/// The flux of a point source whose peak equals the noise.
double faint_flux(const Posterior& posterior);

}  // namespace tessera
