// Package receipts signs what Readback found about a run, and checks such a
// receipt offline.
//
// A receipt is a Sigstore bundle around an in-toto statement. [Signer.Sign]
// makes one. [Verify] needs nothing but the receipt and a public key, and
// [Statement.CheckSubject] ties it to the claim record that [Subject] gives.
//
// A run's receipts form a chain, whose rules are in [Link.Next]. Package pack
// checks one run with its evidence, and package audit a whole log.
package receipts
