package examples

var mail = Recipe{
	Name:     "mail",
	Summary:  "A mail was sent once, to these people and nobody else",
	Files:    []string{"mail.yaml"},
	Services: []Service{{"mail", "imaps://mail.example"}},
	Secrets:  []Secret{{"MAIL_USER", "the sender's account"}, {"MAIL_PASSWORD", "its password, or an app password"}},
	Next: []string{
		"readback contracts apply mail.yaml",
		`readback open mail --key invoice-17 --param 'subject=Invoice A-17' --param 'to=["buyer@mail.example"]'`,
	},
}
