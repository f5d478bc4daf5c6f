// Takes a run from its opening to its verdict.
import { ReadbackError, sleep, Transport } from "./http.js";
import type { Attempt, Claim, Judged, Opening, Run } from "./types.js";

declare const process: { env: Record<string, string | undefined> } | undefined;

const wait = "?wait=30s";

export interface Settings {
  /** Defaults to READBACK_URL. */
  url?: string;
  /** An agent's token. Defaults to READBACK_TOKEN. */
  token?: string;
  /** For how many milliseconds a request is sent again while the server is away or busy. Defaults to a minute. */
  patience?: number;
}

/** A run's spans. */
export interface Trace {
  joined<T>(work: () => T): T;
  flush(): Promise<void>;
}

/** How readback/otel takes part in a client's runs. */
export const tracers = new WeakMap<Readback, (run: Run, transport: Transport) => Trace>();

const untraced: Trace = { joined: (work) => work(), flush: async () => {} };

/** A server, and an agent's token. One client can have many runs at once. */
export class Readback {
  readonly #transport: Transport;

  constructor({ url, token, patience = 60_000 }: Settings = {}) {
    const env = typeof process === "undefined" ? {} : process.env;
    this.#transport = new Transport(url || env.READBACK_URL || "http://127.0.0.1:8420", token || env.READBACK_TOKEN || "", patience);
  }

  /** Calls any operation of the HTTP API that takes and gives JSON. */
  async call<Reply = unknown>(method: string, path: string, body?: object): Promise<Reply> {
    return JSON.parse(await this.#transport.send(method, path, body && JSON.stringify(body)));
  }

  /**
   * Opens a run, calls work in its trace, sends the spans and the claim, and waits for the verdict.
   *
   * Work is called again while the contract allows another attempt, and not at all if the key's run has had its claim.
   * If it throws, the claim is `unknown` and the error goes on.
   */
  async run(opening: Opening, work: (attempt: Attempt) => Claim | Promise<Claim>): Promise<Judged> {
    // The capability is a secret, and runs get logged.
    const { capability: _, ...opened } = await this.call<Run & { capability?: string }>("POST", "/v1/runs", opening);
    const trace = tracers.get(this)?.(opened, this.#transport) ?? untraced;
    const attempt = async (run: Run, number: number) => {
      const claim = async (query: string, fields: object) => {
        // No claim goes without its spans: one of them may show a forbidden effect.
        await trace.flush();
        return this.call<Run>("POST", `/v1/claims${query}`, { run: run.id, attempt: run.attempts && number, ...fields }).catch((error) => {
          // Too late, or claimed by another process; the run is judged all the same.
          if (error instanceof ReadbackError && error.status === 409) return this.call<Run>("GET", `/v1/runs/${run.id}`);
          throw error;
        });
      };
      try {
        const stated = await trace.joined(() => work({ run, number, feedback: run.summary ?? "" }));
        if (!stated?.status) throw new TypeError("work must return done(), failed() or unknown()");
        return await claim(wait, { status: stated.status, output: stated.output });
      } catch (error) {
        // Left open, the run would have its work done twice. The caller hears of the first fault.
        await claim("", { status: "unknown", inferred: "exit" }).catch(() => {});
        throw error;
      }
    };

    let last = opened.state === "open" ? 1 : 0;
    let run = await this.#verdict(last ? await attempt(opened, last) : opened);
    for (let next; run.attempts?.retry && (next = (run.attempts.earlier?.length ?? 0) + 2) > last; last = next) {
      run = await this.#verdict(await attempt(run, next));
    }
    return run;
  }

  async #verdict(run: Run): Promise<Judged> {
    while (!run.verdict) {
      await sleep(50); // a server that is stopping answers at once
      run = await this.call<Run>("GET", `/v1/runs/${run.id}${wait}`);
    }
    return run as Judged;
  }
}
