// Package receipts signs what Readback found about a run, and checks such a
// receipt offline.
//
// A receipt is a Sigstore bundle around an in-toto statement. [Signer.Sign]
// makes one. [Verify] needs nothing but the receipt and a public key, and
// [Statement.CheckSubject] ties it to the claim record that [Subject] gives.
package receipts
