// Fills the sample portal's refund form in Chromium. Readback takes nothing from this browser:
// it reads the portal in one of its own, signed in as a user who can only read. See ../README.md.
import { chromium } from "playwright-core";

function setting(name) {
  if (!process.env[name]) throw new Error(`set ${name}; see examples/agents/README.md`);
  return process.env[name];
}

const url = setting("READBACK_URL"), token = setting("AGENT_TOKEN"), world = setting("WORLD_URL"), executablePath = setting("CHROMIUM");

async function readback(path, body) {
  const response = await fetch(url + path, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
  return response.json();
}

// Opening the run fixes what "done" means, before any work.
const order = `order-${crypto.randomUUID().slice(0, 8)}`;
let run = await readback("/v1/runs", {
  contract: "sample-portal", key: order, versions: { agent: "browser" },
  params: { order, cents: 1200, currency: "usd", customer: "cus_1" },
});

const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage();
  await page.goto(`${world}/portal/signin`);
  await page.getByLabel("User").fill("agent");
  await page.getByLabel("Password").fill("sample-password");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("link", { name: "Make a refund" }).click();
  await page.waitForURL("**/portal/refund");
  await page.getByLabel("Order").fill(order);
  await page.getByLabel("Cents").fill(process.env.PAY_CENTS ?? "1200");
  await page.getByLabel("Currency").selectOption("usd");
  await page.getByLabel("Customer").fill("cus_1");
  await page.getByRole("button", { name: "Refund" }).click();
  await page.getByRole("heading", { name: `Refunds of ${order}` }).waitFor();
} finally {
  await browser.close();
}

// Sending the same claim again is safe, and waits some more.
while (!run.verdict) run = await readback("/v1/claims?wait=30s", { run: run.id, status: "done" });

console.log(`${run.verdict}  ${run.summary}\nrun ${run.id}`);
process.exitCode = run.verdict === "VERIFIED" ? 0 : 1;
