#ifndef SERVICES_GATEWAY_UPSTREAM_REST_UPSTREAM_H_
#define SERVICES_GATEWAY_UPSTREAM_REST_UPSTREAM_H_

#include <memory>

#include "services/gateway/upstream/config.h"
#include "services/gateway/upstream/upstream.h"

namespace custody {

// An HTTP API as a set of tools. `config` must hold a RestApi.
std::unique_ptr<Upstream> MakeRestUpstream(UpstreamConfig config);

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_REST_UPSTREAM_H_
