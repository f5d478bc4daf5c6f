package examples

var refund = Recipe{
	Name:     "refund",
	Summary:  "A Stripe-shaped refund exists exactly once, for the right amount and customer",
	Files:    []string{"refund.yaml"},
	Services: []Service{{"pay", "https://pay.example"}},
	Secrets:  []Secret{{"PAY", "an API key that may only read refunds"}},
	Next: []string{
		"readback check refund.yaml --param order=A-17 --param cents=1200 --param currency=usd --param customer=cus_1",
		"readback contracts apply refund.yaml",
	},
}
