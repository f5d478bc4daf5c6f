// Sends a request until it is answered. Every request to Readback is safe to send again.

const replyTimeout = 90_000;
/** Readback answers 429 or 503, and a proxy in front of it the others. */
const temporary = [undefined, 429, 502, 503, 504];

/** Readback refused a request with this HTTP status, or could not be reached, and there is no status. */
export class ReadbackError extends Error {
  override name = "ReadbackError";
  constructor(message: string, readonly status?: number, options?: ErrorOptions) {
    super(message, options);
  }
}

export const sleep = (ms: number) => new Promise((wake) => setTimeout(wake, ms));

/** Follows no redirect, so the token goes only to the server. */
export class Transport {
  readonly #url: string;
  readonly #token: string;
  readonly #patience: number;

  constructor(url: string, token: string, patience: number) {
    if (!/^https?:\/\/[^/]/.test(url)) throw new TypeError(`Readback's address looks like http://127.0.0.1:8420, not ${JSON.stringify(url)}`);
    if (!/^rb_\S+$/.test(token.trim())) throw new TypeError("set READBACK_TOKEN to a token, which `readback tokens create NAME --role agent` makes");
    [this.#url, this.#token, this.#patience] = [url.replace(/\/+$/, ""), token.trim(), patience];
  }

  async send(method: string, path: string, body?: string | Uint8Array): Promise<string> {
    let giveUp: number | undefined;
    for (let pause = 50; ; pause = Math.min(2 * pause, 1000)) {
      try {
        return await this.#sendOnce(method, path, body);
      } catch (error) {
        giveUp ??= performance.now() + this.#patience;
        if (!(error instanceof ReadbackError && temporary.includes(error.status)) || performance.now() >= giveUp) throw error;
      }
      await sleep(pause * (1 + Math.random() / 2));
    }
  }

  async #sendOnce(method: string, path: string, body?: string | Uint8Array): Promise<string> {
    const headers = { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" };
    const request = new Request(this.#url + path, { method, headers, body: body as BodyInit | undefined, redirect: "manual" });
    let response: Response, reply: string;
    try {
      response = await fetch(request, { signal: AbortSignal.timeout(replyTimeout) });
      reply = await response.text();
    } catch (cause) {
      throw new ReadbackError(`Readback did not answer at ${this.#url}: ${(cause as Error).cause ?? cause}`, undefined, { cause });
    }
    if (response.ok) return reply;
    const isProblem = response.headers.get("Content-Type") === "application/problem+json";
    throw new ReadbackError(isProblem ? JSON.parse(reply).detail : `${method} ${path} was answered with ${response.status} ${response.statusText}`, response.status);
  }
}
