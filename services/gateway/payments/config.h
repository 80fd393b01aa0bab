#ifndef SERVICES_GATEWAY_PAYMENTS_CONFIG_H_
#define SERVICES_GATEWAY_PAYMENTS_CONFIG_H_

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "platform/config/config_file.h"
#include "platform/config/endpoint.h"
#include "services/approvals/operations/config.h"

namespace custody {

// How to ask the provider what became of a payment.
struct ReconcileRule {
  std::string tool;
  std::map<std::string, std::string> args;
  std::string status_path;
  std::string identity_path;
  std::vector<std::string> confirmed;
  std::vector<std::string> failed;
  std::vector<std::string> pending;

  // The form that a receipt commits to.
  json::Value LookupFor(std::string_view idempotency_key) const;
};

// Calls to `tool` move money.
struct PaymentRule {
  std::string tool;
  std::string budget;
  std::string amount_field;
  std::string currency_field;
  std::string idempotency_header;
  ReconcileRule reconcile;
};

// The `operations` object of gateway.json.
struct PaymentsConfig {
  std::variant<std::monostate, OperationStoreConfig, Endpoint> store;
  std::vector<PaymentRule> rules;
  std::chrono::seconds reconcile_every{30};  // Zero for never.

  // Without a database or an address of its own, the store is at `approvals`.
  static PaymentsConfig Read(ConfigSection& section,
                             const std::optional<Endpoint>& approvals);

  const PaymentRule* RuleFor(std::string_view tool) const;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_PAYMENTS_CONFIG_H_
