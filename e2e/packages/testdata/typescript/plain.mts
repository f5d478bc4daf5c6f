import assert from "node:assert/strict";
import { type Claim, done, failed, Readback } from "readback";
import { behind, Job } from "./world.mjs";

const rb = new Readback();

// Work is done once, however often it is asked for, and whichever replies are lost.
let job = new Job();
for (const client of [behind("flaky"), rb]) {
  const run = await job.run(client, "job", () => job.set("done", { count: 1 }));
  assert.deepEqual([run.verdict, run.checks?.[0].result, job.attempts.length], ["VERIFIED", "pass", 1]);
  assert.doesNotMatch(JSON.stringify([run, job.attempts]), /rb_/);
  // @ts-expect-error: there is no such verdict
  assert.ok(run.verdict !== "PASSED");
}

async function outcome(client: Readback, contract: string, work: Parameters<Job["run"]>[2]) {
  job = new Job();
  return `${(await job.run(client, contract, work)).verdict} after ${job.attempts.length}`;
}
assert.equal(await outcome(rb, "job", () => done({ count: 1 })), "REFUTED after 1");

// A resend uses up no attempt.
assert.equal(await outcome(behind("flaky"), "mend", ({ number }) => job.set(number === 3 ? "done" : "wrong")), "VERIFIED after 3");
assert.deepEqual(job.attempts.map((a) => [a.number, a.feedback.includes("finished")]), [[1, false], [2, true], [3, true]]);
assert.equal(await outcome(rb, "mend", () => job.set("wrong")), "REFUTED after 3");
assert.match(await outcome(rb, "mend", () => failed()), /^(REFUTED|UNKNOWN) after 1/);

// Another process claims first.
assert.equal(await outcome(rb, "job", async ({ run }) => {
  await rb.call("POST", "/v1/claims", { run: run.id, ...(await job.set("done", { count: 1 })) });
  return done({ count: 2 });
}), "VERIFIED after 1");

// Work that goes wrong is claimed as unknown, and not done again.
const faults: [() => Claim | Promise<Claim>, RegExp][] = [
  [() => Promise.reject(new Error("out of paper")), /out of paper/],
  // @ts-expect-error: it says nothing of how the work ended
  [() => {}, /must return done/],
  [() => done({ count: "many" }), /ReadbackError.*count/],
  [() => done({ count: 1n }), /BigInt/],
];
for (const [work, words] of faults) {
  job = new Job();
  await assert.rejects(job.run(rb, "job", work), words);
  assert.equal((await job.read()).claim?.status, "unknown");
  assert.notEqual((await job.run(rb, "job", work)).verdict, "VERIFIED");
  assert.equal(job.attempts.length, 1);
}

job = new Job();
await assert.rejects(job.run(rb, "unheard-of", () => done()), { status: 404, message: /no contract/ });
await assert.rejects(job.run(new Readback({ token: "rb_nobody_1" }), "job", () => done()), { status: 401 });
await assert.rejects(job.run(behind("moved"), "job", () => done()), { status: 307 });
assert.equal(job.attempts.length, 0);
assert.throws(() => new Readback({ url: "localhost:8420" }), /looks like http/);
console.log("all held");
