#ifndef SERVICES_GATEWAY_PAYMENTS_SCHEDULE_H_
#define SERVICES_GATEWAY_PAYMENTS_SCHEDULE_H_

#include <thread>

#include "services/gateway/gateway.h"

namespace custody {

// Reconciles the gateway's open operations in the background, older ones less
// often, until the result is destroyed. It is empty if the config has none.
std::jthread StartReconciling(Gateway& gateway);

}  // namespace custody

#endif  // SERVICES_GATEWAY_PAYMENTS_SCHEDULE_H_
