/** Business transaction codes (GVC) of the German banking industry. 009 and 059 predate SEPA. */
export const GERMAN_RETURN_CODES = new Set("009 059 108 109 110 111 159 160 181 182 183 184 193 199".split(" "));
export const GERMAN_FEE_CODES = new Set(["806", "807", "808", "809", "810"]);
