import { type Attempt, type Claim, done, Readback } from "readback";

export const admin = new Readback({ token: process.env.ADMIN_TOKEN });
export const behind = (fault: string, patience?: number) => new Readback({ url: `${process.env.PROXY}/${fault}/`, patience });

export class Job {
  key = crypto.randomUUID();
  attempts: Attempt[] = [];

  async set(state: string, output?: object) {
    await fetch(`${process.env.WORLD}/jobs/${this.key}/${state}`, { method: "POST" });
    return done(output);
  }

  run(rb: Readback, contract: string, work: (attempt: Attempt) => Claim | Promise<Claim>) {
    return rb.run({ contract, key: this.key, params: { job: this.key }, versions: { model: "m-2" } }, (attempt) => (this.attempts.push(attempt), work(attempt)));
  }

  read<Reply = { claim?: { status: string }; receipts: { verdict: string }[] }>(part = "") {
    return admin.call<Reply>("GET", `/v1/runs/${this.attempts[0].run.id}${part}`);
  }
}
