// Amounts in minor units, written in major units. The table is ISO 4217's own: a browser's
// `Intl` follows local custom instead, and would misplace the point of HUF, IDR or IQD.

import { formFor } from "./text.js";

const CODES_BY_EXPONENT = {
  0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
  2: `AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN
      BZD CAD CDF CHE CHF CHW CNY COP COU CRC CUC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP
      GBP GEL GHS GIP GMD GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK
      LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK
      NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP
      STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD USN UYU UZS VED VES WST XCD XCG YER
      ZAR ZMW ZWG`,
  3: "BHD IQD JOD KWD LYD OMR TND",
  4: "CLF UYW",
};

/** The number of decimal places of each currency. */
export const EXPONENTS = new Map(
  Object.entries(CODES_BY_EXPONENT).flatMap(([exponent, codes]) =>
    codes.split(/\s+/).map((code) => [code, Number(exponent)]),
  ),
);

/** Only symbols that name one currency. */
const SYMBOLS = new Map([
  ["EUR", "€"],
  ["GBP", "£"],
  ["JPY", "¥"],
  ["USD", "US$"],
]);

/** @param {string} digits */
function grouped(digits) {
  return digits.replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * 2500 is "£25.00", "¥2,500" or "KWD 2.500". An unknown currency is repeated as it came, so the
 * result is no more trustworthy than `currency`.
 * @param {number} amount A safe integer, in minor units.
 * @param {string} [currency]
 */
export function formatMoney(amount, currency) {
  const sign = amount < 0 ? "-" : "";
  const digits = String(Math.abs(amount));
  const code = currency?.replace(/[a-z]/g, (letter) => letter.toUpperCase()) ?? "";
  const exponent = EXPONENTS.get(code);
  if (exponent === undefined) {
    const unit = currency ? ` of ${JSON.stringify(currency)}` : "";
    return `${sign}${grouped(digits)} ${formFor(Math.abs(amount), "minor unit")}${unit}`;
  }
  const padded = digits.padStart(exponent + 1, "0");
  const point = padded.length - exponent;
  const fraction = exponent > 0 ? `.${padded.slice(point)}` : "";
  return `${sign}${SYMBOLS.get(code) ?? `${code} `}${grouped(padded.slice(0, point))}${fraction}`;
}
