#ifndef SERVICES_APPROVALS_OPERATIONS_CONFIG_H_
#define SERVICES_APPROVALS_OPERATIONS_CONFIG_H_

#include <string>
#include <vector>

#include "platform/config/config_file.h"
#include "services/approvals/operations/operations.h"

namespace custody {

// `database` and `budgets`, of the `operations` object in whichever config has
// the store.
struct OperationStoreConfig {
  std::string database;
  std::vector<Budget> budgets;

  static OperationStoreConfig Read(ConfigSection& section);
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_OPERATIONS_CONFIG_H_
