package examples

var university = Recipe{
	Name:    "university",
	Summary: "Each morning, what changed in Canvas, a student hub and Outlook, and that they show no new submission or sent mail",
	Files:   []string{"university.yaml"},
	Services: []Service{
		{"canvas", "https://canvas.example"},
		{"hub", "https://hub.example"},
		{"graph", "https://graph.microsoft.com"},
		{"microsoft-login", "https://login.microsoftonline.com"},
	},
	Secrets: []Secret{
		{"CANVAS", "the student's Canvas access token"},
		{"OUTLOOK_CLIENT_ID", "the id of a Microsoft Entra application"},
		{"OUTLOOK_CLIENT_SECRET", "that application's secret"},
		{"OUTLOOK_REFRESH_TOKEN", "the student's refresh token for Mail.ReadBasic and offline_access"},
	},
	Next: []string{
		"readback login hub HUB_URL",
		"readback check university.yaml",
		"readback contracts apply university.yaml",
		"readback register university --budget 20% --labels 0",
	},
}
