package openid

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/npm"
)

const realPackage = "oidc-provider@9.16.1"

// The provider keeps to the specification's default: with the code flow, the claims of scopes are only in UserInfo.
// Its own pages load a font from the web, so it gets a plain one, where an account's name is all that is asked.
const realScript = `
import http from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const { accounts, client, claims } = %s;
const server = http.createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = "http://127.0.0.1:" + server.address().port;
const provider = new Provider(issuer, {
	clients: [client], claims,
	cookies: { keys: ["for tests"] },
	features: { devInteractions: { enabled: false } },
	pkce: { required: () => true },
	findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
	renderError: (context, error) => { context.body = JSON.stringify(error) },
});
const callback = provider.callback();
server.on("request", async (request, response) => {
	if (request.url === "/favicon.ico") return response.end();
	if (!request.url.startsWith("/interaction/")) return callback(request, response);
	if (request.method === "GET") {
		response.setHeader("Content-Type", "text/html");
		return response.end('<main><form method="post"><input name="account" aria-label="Account"><button>Sign in</button></form></main>');
	}
	const { params } = await provider.interactionDetails(request, response);
	const accountId = new URLSearchParams(await text(request)).get("account");
	const grant = new provider.Grant({ accountId, clientId: params.client_id });
	grant.addOIDCScope(params.scope);
	await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
});
console.log("issuer " + issuer);
`

// StartReal runs the certified provider from npm until the test ends, and gives its URL.
// scopes names the claims that each scope releases, and accounts has each account's claims.
func StartReal(tb testing.TB, redirect string, scopes map[string][]string, accounts map[string]map[string]any) string {
	tb.Helper()
	settings, err := json.Marshal(map[string]any{
		"accounts": accounts, "claims": scopes,
		"client": map[string]any{"client_id": ClientID, "client_secret": ClientSecret, "redirect_uris": []string{redirect}},
	})
	if err != nil {
		tb.Fatal(err)
	}
	cmd := npm.Node(tb, npm.Install(tb, realPackage), fmt.Sprintf(realScript, settings))
	cmd.Stderr = tb.Output()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if issuer, ok := strings.CutPrefix(lines.Text(), "issuer "); ok {
			return issuer
		}
	}
	tb.Fatal("the provider did not start")
	return ""
}
