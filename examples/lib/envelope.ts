/** A DSSE envelope: the form of grants, approvals, receipts and tree heads. */
export interface Envelope {
  payloadType: string;
  payload: string;
  signatures: { keyid: string; sig: string }[];
}

export function payloadText(envelope: Envelope): string {
  return Buffer.from(envelope.payload, "base64").toString();
}

/** Decodes the payload. It checks neither the signatures nor the shape. */
export function payloadOf<T = Record<string, unknown>>(envelope: Envelope): T {
  return JSON.parse(payloadText(envelope)) as T;
}

/** The envelope with its payload's text edited and its signatures kept, as a forger would. */
export function tamperedWith(envelope: Envelope, from: string, to: string): Envelope {
  const text = payloadText(envelope);
  if (!text.includes(from)) throw new Error(`the payload does not hold ${from}`);
  return { ...envelope, payload: Buffer.from(text.replaceAll(from, to)).toString("base64") };
}
