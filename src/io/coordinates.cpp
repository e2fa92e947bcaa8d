#include "io/coordinates.hpp"

#include <algorithm>
#include <array>
#include <regex>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tessera {
namespace {

struct Resampling {
  std::array<double, 2> corner;  // x, then y
  double factor;

  /// For coordinates in which the first pixel's centre is at `centre`.
  double position(double old, int axis, double centre) const {
    return (old - centre + 0.5 - corner.at(axis)) * factor - 0.5 + centre;
  }
};

/// The new value of a FITS card, if it has to change.
std::optional<double> resampled(const std::string& key, double value, const Resampling& to) {
  static const std::regex reference("CRPIX([12])[A-Z]?");
  static const std::regex step("CDELT[12][A-Z]?|CD[0-9]_[12][A-Z]?|PIXSCALE|LTM[12]_[12]");
  static const std::regex distortion("[AB]P?_([0-9])_([0-9])");
  static const std::regex physical("LTV([12])");
  std::smatch match;
  if (std::regex_match(key, match, reference) || std::regex_match(key, match, physical)) {
    return to.position(value, std::stoi(match[1]) - 1, 1);
  }
  if (std::regex_match(key, step))
    return key.starts_with("LTM") ? value * to.factor : value / to.factor;
  if (std::regex_match(key, match, distortion)) {
    return value * std::pow(to.factor, 1 - std::stoi(match[1]) - std::stoi(match[2]));
  }
  return std::nullopt;
}

/// Writes out the cards that a WCS may leave at their defaults, since those must change too.
void spell_out_defaults(std::vector<std::string>& cards) {
  const auto has = [&](const std::string& start) {
    return std::ranges::any_of(cards, [&](const auto& card) { return card.starts_with(start); });
  };
  if (!has("CTYPE1") && !has("CRVAL1")) return;
  const bool has_matrix = has("CD1_") || has("CD2_");
  for (const int axis : {1, 2}) {
    if (!has(fmt::format("CRPIX{} ", axis))) cards.push_back(fmt::format("CRPIX{}  = 0.0", axis));
    if (!has_matrix && !has(fmt::format("CDELT{} ", axis)))
      cards.push_back(fmt::format("CDELT{}  = 1.0", axis));
  }
}

std::vector<std::string> resample_cards(std::vector<std::string> cards, const Resampling& to) {
  spell_out_defaults(cards);
  for (std::string& card : cards) {
    if (card.size() < 10 || card[8] != '=') continue;
    const std::string key(trimmed(card.substr(0, 8)));
    const auto slash = std::min(card.find('/'), card.size());
    std::string text = card.substr(9, slash - 9);
    std::ranges::replace(text, 'D', 'E');
    const auto old = to_number(text);
    if (const auto value = old ? resampled(key, *old, to) : std::nullopt) {
      card = fmt::format("{:<8}= {:.16E} {}", key, *value, card.substr(slash)).substr(0, 80);
    }
  }
  return cards;
}

void resample_ground(Json& ground, const Resampling& to) {
  if (ground.contains("transform")) {
    auto t = ground["transform"].get<std::array<double, 6>>();
    for (const std::size_t at : {0, 3}) {
      t.at(at) += to.corner[0] * t.at(at + 1) + to.corner[1] * t.at(at + 2);
      t.at(at + 1) /= to.factor;
      t.at(at + 2) /= to.factor;
    }
    ground["transform"] = t;
  }
  for (const int axis : {0, 1}) {
    if (ground.contains("control_points")) {
      for (Json& point : ground["control_points"])
        point[axis] = to.position(point[axis], axis, 0.5);
    }
    if (!ground.contains("rpc")) continue;
    const std::string name = axis == 0 ? "SAMP" : "LINE";
    Json& offset = ground["rpc"][name + "_OFF"];
    Json& scale = ground["rpc"][name + "_SCALE"];
    offset = fmt::to_string(to.position(std::stod(offset.get<std::string>()), axis, 0));
    scale = fmt::to_string(std::stod(scale.get<std::string>()) * to.factor);
  }
}

}  // namespace

Json resample_metadata(Json metadata, Index top, Index left, Index factor) {
  if (top == 0 && left == 0 && factor == 1) return metadata;
  const Resampling to{{static_cast<double>(left), static_cast<double>(top)},
                      static_cast<double>(factor)};
  if (metadata.contains("fits_cards"))
    metadata["fits_cards"] = resample_cards(metadata["fits_cards"], to);
  if (metadata.contains("ground")) resample_ground(metadata["ground"], to);
  if (metadata.contains("pixel")) {
    for (const char* axis : {"x", "y"}) {
      metadata["pixel"][axis] = metadata["pixel"][axis].get<double>() / to.factor;
    }
  }
  return metadata;
}

}  // namespace tessera
