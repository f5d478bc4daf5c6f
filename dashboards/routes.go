package dashboards

import "github.com/readback/readback/api/oauth"

// routes is every page and form. Each is served only to a signed-in reviewer or admin,
// and each POST only when it comes from the dashboard's own origin.
func (d *Dashboard) routes() []route {
	return []route{
		{"GET /monitors", d.monitorsPage},
		{"GET /contracts", d.contractsPage},
		{"GET /contracts/{name}", d.contractPage},
		{"GET /tokens", d.tokensPage},
		{"GET /tokens/{name}/revoke", d.revokeTokenPage},
		{"POST /tokens/{name}/revoke", d.revokeToken},
		{"POST /tokens/{name}/readmit", d.readmit},
		{"GET " + oauth.ConsentPath, d.consentPage},
		{"POST " + oauth.ConsentPath, d.answerConsent},
		{"GET /connections", d.connectionsPage},
		{"POST /connections/{name}/end", d.endConnection},
		{"GET /rejected", d.rejectedPage},
		{"GET /browser-access", d.browserPage},
		{"GET /browser-access/calls", d.browserCalls},
		{"POST /browser-access/start", d.startAccess},
		{"POST /browser-access/renew", d.renewAccess},
		{"POST /browser-access/stop", d.stopAccess},
		{"POST /browser-access/call", d.callFromBrowser},
		{"POST /sign-out", d.signOut},
		{"GET /{$}", d.boardPage},
		{"GET /families/{name}", d.familyPage},
		{"GET /registrations", d.registrationsPage},
		{"GET /signed/{leaf}", d.signedPage},
		{"GET /signed/{leaf}/bundle", d.signedBundle},
		{"GET /runs/{id}", d.runPage},
		{"GET /runs/{id}/evidence/{source}", d.runEvidence},
		{"GET /runs/{id}/evidence/{source}/{name}", d.runAttachment},
		{"GET /runs/{id}/receipts/{n}", d.runReceipt},
		{"GET /runs/{id}/pack", d.runPack},
		{"GET /" + keyFile, d.publicKey},
		{"GET /lineage", d.lineagePage},
		{"GET /lineage.csv", d.affectedCSV},
		{"POST /lineage/rereads", d.rereadAffected},
		{"POST /runs/{id}/review", d.postReview},
		{"GET /runs", d.runsPage},
		{"GET /runs/live", d.liveRuns},
		{"GET /runs.csv", d.runsCSV},
		{"GET /review", d.queuePage},
		{"POST /review/label", d.postLabel},
	}
}
