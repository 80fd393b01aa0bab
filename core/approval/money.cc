#include "core/approval/money.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "core/base/format.h"
#include "core/json/write.h"
#include "core/text/plural.h"

namespace custody {
namespace {

constexpr std::pair<size_t, std::string_view> kCodesByExponent[] = {
    {0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"},
    {2,
     "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV "
     "BRL BSD BTN BWP BYN BZD CAD CDF CHE CHF CHW CNY COP COU CRC CUC CUP CVE "
     "CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GTQ GYD HKD "
     "HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD "
     "LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN "
     "NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG "
     "SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD "
     "TZS UAH USD USN UYU UZS VED VES WST XCD XCG YER ZAR ZMW ZWG"},
    {3, "BHD IQD JOD KWD LYD OMR TND"},
    {4, "CLF UYW"}};

constexpr std::pair<std::string_view, std::string_view> kSymbols[] = {
    {"EUR", "€"}, {"GBP", "£"}, {"JPY", "¥"}, {"USD", "US$"}};

std::optional<size_t> ExponentOf(const std::string& code) {
  if (code.size() != 3 || code.contains(' ')) return std::nullopt;
  for (const auto& [exponent, codes] : kCodesByExponent) {
    if (codes.contains(code)) return exponent;
  }
  return std::nullopt;
}

std::string Digits(int64_t amount, size_t decimals) {
  std::string text = std::to_string(amount).substr(amount < 0 ? 1 : 0);
  if (text.size() <= decimals) text.insert(0, decimals + 1 - text.size(), '0');
  size_t end = text.size() - decimals;
  if (decimals > 0) text.insert(end, ".");
  for (; end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

}  // namespace

std::string FormatMoney(int64_t minor_units, std::string_view currency) {
  std::string code(currency);
  for (char& c : code) {
    c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  const std::string_view sign = minor_units < 0 ? "-" : "";
  const auto exponent = ExponentOf(code);
  if (!exponent) {
    return Format("{}{} {}{}", sign, Digits(minor_units, 0),
                  FormFor(minor_units == -1 ? 1 : minor_units, "minor unit"),
                  currency.empty() ? "" : " of " + json::Quote(currency));
  }
  std::string unit = code + " ";
  for (const auto& [known, symbol] : kSymbols) {
    if (known == code) unit = symbol;
  }
  return Format("{}{}{}", sign, unit, Digits(minor_units, *exponent));
}

}  // namespace custody
