#include <numbers>

#include "base/error.hpp"
#include "networks/architectures.hpp"
#include "networks/diffusion.hpp"

namespace tessera {
namespace {

using diffusion::Function;
using diffusion::Layer;

Tensor betas_of(const Json& scheduler) {
  if (const Json trained = scheduler.value("trained_betas", Json()); trained.is_array()) {
    return at::tensor(trained.get<std::vector<double>>(), at::kDouble);
  }
  const Index steps = scheduler.value("num_train_timesteps", 1000);
  require(steps >= 2 && steps <= 100'000, "the scheduler has {} steps", steps);
  const double first = scheduler.value("beta_start", 1e-4);
  const double last = scheduler.value("beta_end", 0.02);
  const std::string kind = scheduler.value("beta_schedule", "linear");
  if (kind == "linear") return at::linspace(first, last, steps, at::kDouble);
  if (kind == "scaled_linear")
    return at::linspace(std::sqrt(first), std::sqrt(last), steps, at::kDouble).square();
  require(kind == "squaredcos_cap_v2", "the beta_schedule {} is not supported", kind);
  const Tensor signal =
      ((at::linspace(0, 1, steps + 1, at::kDouble) + 0.008) / 1.008 * std::numbers::pi / 2)
          .cos()
          .square();
  return (1 - signal.slice(0, 1) / signal.slice(0, 0, -1)).clamp_max(0.999);
}

diffusion::Prediction prediction_of(const Json& scheduler) {
  using enum diffusion::Prediction;
  const std::map<std::string, diffusion::Prediction> kinds{
      {"epsilon", noise}, {"sample", sample}, {"v_prediction", velocity}};
  const std::string kind = scheduler.value("prediction_type", "epsilon");
  require(kinds.contains(kind), "the prediction_type {} is not supported", kind);
  return kinds.at(kind);
}

/// Refuses settings that change the computation without changing the weights.
void check_supported(const Json& config, const Json& scheduler) {
  const Json fixed{{"_class_name", "UNet2DModel"},    {"act_fn", "silu"},
                   {"center_input_sample", false},    {"downsample_type", "conv"},
                   {"upsample_type", "conv"},         {"mid_block_scale_factor", 1},
                   {"attn_norm_num_groups", nullptr}, {"time_embedding_type", "positional"}};
  for (const auto& [key, value] : fixed.items()) {
    require(config.value(key, value) == value, "config.json: only {} = {} is supported", key,
            value.dump());
  }
  require(!scheduler.value("rescale_betas_zero_snr", false),
          "rescale_betas_zero_snr is not supported");
}

class Builder {
 public:
  Builder(Parameters& parameters, const Json& config)
      : parameters_(parameters),
        config_(config),
        norm_{config.value("norm_num_groups", 32), config.value("norm_eps", 1e-5)} {}

  diffusion::Unet build() {
    diffusion::Unet unet{
        .waves = diffusion::step_waves(config_.at("block_out_channels").at(0),
                                       config_.value("freq_shift", 0.0),
                                       config_.value("flip_sin_to_cos", true)),
        .time1 = diffusion::linear(parameters_, "time_embedding.linear_1"),
        .time2 = diffusion::linear(parameters_, "time_embedding.linear_2"),
        .down = {{diffusion::timeless(diffusion::biased_conv(parameters_, "conv_in", 3))}},
        .middle = stage("mid_block", 0, config_.value("add_attention", true)),
        .last_norm = diffusion::group_norm(parameters_, "conv_norm_out", norm_),
        .last_conv = diffusion::biased_conv(parameters_, "conv_out", 3)};
    unet.middle.push_back(stage("mid_block", 1, false).front());
    const std::size_t levels = config_.at("block_out_channels").size();
    const int blocks = config_.value("layers_per_block", 2);
    for (std::size_t level = 0; level < levels; ++level) {
      const std::string down = fmt::format("down_blocks.{}", level);
      const std::string up = fmt::format("up_blocks.{}", level);
      for (int i = 0; i < blocks; ++i)
        unet.down.push_back(stage(down, i, attends("down_block_types", level)));
      for (int i = 0; i <= blocks; ++i)
        unet.up.push_back(stage(up, i, attends("up_block_types", level)));
      if (level + 1 == levels) break;
      unet.down.push_back({downsampler(down + ".downsamplers.0.conv")});
      unet.up.back().push_back(diffusion::timeless(diffusion::double_size));
      unet.up.back().push_back(
          diffusion::timeless(diffusion::biased_conv(parameters_, up + ".upsamplers.0.conv", 3)));
    }
    return unet;
  }

 private:
  bool attends(const char* key, std::size_t level) const {
    const std::string type = config_.at(key).at(level);
    const bool attention = type == "AttnDownBlock2D" || type == "AttnUpBlock2D";
    require(attention || type == "DownBlock2D" || type == "UpBlock2D",
            "config.json: {} is not supported", type);
    return attention;
  }

  diffusion::Stage stage(const std::string& block, int number, bool with_attention) {
    const std::string name = fmt::format("{}.resnets.{}.", block, number);
    diffusion::Stage layers{
        diffusion::residual(parameters_,
                            {name + "norm1", name + "conv1", name + "time_emb_proj", name + "norm2",
                             name + "conv2", name + "conv_shortcut"},
                            norm_)};
    if (with_attention)
      layers.push_back(attention(fmt::format("{}.attentions.{}.", block, number)));
    return layers;
  }

  Layer attention(const std::string& name) {
    const bool old_names = parameters_.has(name + "query.weight");
    const auto part = [&](const char* old_name, const char* new_name) {
      return diffusion::linear(parameters_, name + (old_names ? old_name : new_name));
    };
    const Json head = config_.value("attention_head_dim", Json(8));
    const auto project = [query = part("query", "to_q"), key = part("key", "to_k"),
                          value = part("value", "to_v"),
                          head_channels = head.is_null() ? 0 : head.get<Index>()](const Tensor& x) {
      const Index width = head_channels > 0 ? head_channels : x.size(2);
      return at::stack({query(x), key(x), value(x)}).unflatten(3, {-1, width}).transpose(2, 3);
    };
    // With scale and shift, diffusers leaves the middle block's attention unnormalised.
    const bool plain = name.starts_with("mid") &&
                       config_.value("resnet_time_scale_shift", "") == "scale_shift" &&
                       !parameters_.has(name + "group_norm.weight");
    const Function unchanged = [](const Tensor& x) { return x; };
    return diffusion::attention(
        plain ? unchanged : diffusion::group_norm(parameters_, name + "group_norm", norm_), project,
        part("proj_attn", "to_out.0"));
  }

  Layer downsampler(const std::string& name) {
    const Index padding = config_.value("downsample_padding", 1);
    const Conv conv = diffusion::biased_conv(parameters_, name, 3, 2, padding);
    return diffusion::timeless([=](const Tensor& x) {
      return conv(padding == 0 ? at::constant_pad_nd(x, {0, 1, 0, 1}) : x);
    });
  }

  Parameters& parameters_;
  const Json& config_;
  diffusion::Normalisation norm_;
};

}  // namespace

std::unique_ptr<Denoiser> make_diffusers(Parameters& parameters, const Json& config,
                                         const Json& scheduler) {
  check_supported(config, scheduler);
  const Json& side = config.at("sample_size");
  const Index patch = side.is_array() ? side.at(0) : side;
  require(patch >= 8 && patch <= 2048, "config.json: the sample_size must be from 8 to 2048");
  return diffusion::make_denoiser(
      Builder(parameters, config).build(), betas_of(scheduler), prediction_of(scheduler),
      parameters.backend(),
      {.name = "diffusers U-Net", .channels = config.value("in_channels", 3), .patch = patch});
}

}  // namespace tessera
