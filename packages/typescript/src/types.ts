// What work is given and gives back. A run has more fields than are typed here; the API reference lists them.

export type Verdict = "VERIFIED" | "REFUTED" | "UNKNOWN";

export interface Opening {
  contract: string;
  /** Names one piece of work. The same key gives the same run. */
  key: string;
  params?: object;
  /** What does the work, such as `{ model: "m-2" }`. */
  versions?: Record<string, string>;
  /** The id of a run of which this one is a stage. */
  parent?: string;
}

export interface Check {
  name: string;
  expect: string;
  result: "pass" | "fail" | "unknown";
}

export interface Run {
  id: string;
  contract: string;
  state: "open" | "verifying" | "finished";
  deadline: string;
  traceparent: string;
  attempts?: { allowed: number; earlier?: object[]; retry?: boolean };
  verdict?: Verdict;
  summary?: string;
  checks?: Check[];
  account?: string;
  cause?: string;
}

/** A run that has its verdict. */
export interface Judged extends Run {
  verdict: Verdict;
  summary: string;
}

export interface Attempt {
  run: Run;
  number: number;
  /** Why the attempt before was refuted. It is empty for the first. */
  feedback: string;
}

export interface Claim {
  status: "done" | "failed" | "unknown";
  output?: object;
}

/** The work is done. The output has the fields that the contract asks for. */
export const done = (output?: object): Claim => ({ status: "done", output });

/** The work was not done, and the agent gives up. */
export const failed = (output?: object): Claim => ({ status: "failed", output });

/** The agent cannot tell how the work ended. */
export const unknown = (output?: object): Claim => ({ status: "unknown", output });
