#pragma once

#include "factors/posterior.hpp"
#include "tessera/extensions.hpp"

// A program's own parts, as the sampler's.
namespace tessera {

OperatorPointer adapt(std::shared_ptr<const CustomOperator> custom);
LikelihoodPointer adapt(std::shared_ptr<const CustomLikelihood> custom, const Units& units);
std::shared_ptr<const Denoiser> adapt(std::shared_ptr<const CustomDenoiser> custom);

}  // namespace tessera
