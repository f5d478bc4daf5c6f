package contract

import (
	"slices"

	"github.com/readback/readback/contract/expr"
)

// UnusedParams lists the params that no expression or template reads.
func (c *Contract) UnusedParams() []string {
	return slices.DeleteFunc(slices.Clone(c.params.names), func(name string) bool {
		return c.fieldUses[expr.FieldUse{Slot: expr.SlotParams, Name: name}] || c.fieldUses[expr.FieldUse{Slot: expr.SlotParams}]
	})
}

// Reads reports whether the contract itself looks at a top-level field of the source's replies.
func (s *Source) Reads(field string) bool {
	if slices.Contains(s.replyUses, expr.FieldUse{Slot: expr.SlotBody, Name: field}) {
		return true
	}
	slot := s.slot(expr.ViewNow)
	if s.forEach != nil {
		slot = expr.SlotLocal
	}
	return s.Exchange != nil && s.Exchange.Verbatim && s.Exchange.Items == nil && s.contract.fieldUses[expr.FieldUse{Slot: slot, Name: field}]
}
