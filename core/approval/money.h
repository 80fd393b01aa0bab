#ifndef CORE_APPROVAL_MONEY_H_
#define CORE_APPROVAL_MONEY_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace custody {

// An amount of minor units as people write it, by the currency's exponent in
// ISO 4217: 2500 is "£25.00", "¥2,500" or "KWD 2.500". For a code that the
// standard lacks, or an empty one, it says that these are minor units.
std::string FormatMoney(int64_t minor_units, std::string_view currency);

}  // namespace custody

#endif  // CORE_APPROVAL_MONEY_H_
