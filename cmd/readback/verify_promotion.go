package main

import (
	"context"
	"errors"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/receipts"
)

// promotionVerification is what `verify` found in a registration or a decision.
type promotionVerification struct {
	Registration *readback.Registration `json:"registration,omitempty"`
	Decision     *receipts.Decision     `json:"decision,omitempty"`
	Digest       string                 `json:"digest"`
	NotChecked   []string               `json:"not_checked"`
}

func (f *verifyFlags) promotion(ctx context.Context, bundle []byte, predicateType string) error {
	if f.subject != "" {
		return errors.New("this is a registration or a decision, and no receipt, so it attests no claim")
	}
	v := promotionVerification{NotChecked: []string{"its place in the log (see `readback audit`)", "what has been decided since (see `readback gate`)"}}
	if f.key == "" {
		v.NotChecked = append(v.NotChecked, "that the server's key is one that you trust (give --key)")
	}
	key, _, err := f.keyOf(ctx, bundle)
	if err != nil {
		return err
	}
	if predicateType == receipts.RegistrationType {
		v.Registration, v.Digest, err = receipts.VerifyRegistration(bundle, key)
	} else {
		v.Decision, v.Digest, err = receipts.VerifyDecision(bundle, key)
		v.NotChecked = append(v.NotChecked, "that its counts are those of the receipts (see `readback audit`)")
	}
	if err != nil {
		return err
	}
	if err := show(f.out, v, printPromotionVerification); err != nil || v.Decision == nil {
		return err
	}
	return exitWithDecision(v.Decision.Decision)
}

func printPromotionVerification(w io.Writer, v promotionVerification) {
	if v.Decision != nil {
		terminal.SignedDecision(w, v.Decision.DecisionChange, v.Decision.Evidence)
	} else {
		terminal.SignedRegistration(w, *v.Registration)
	}
	terminal.Lines(w, "Not checked", v.NotChecked)
}
