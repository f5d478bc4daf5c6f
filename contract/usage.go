package contract

import (
	"slices"

	"cel.dev/cel-go/common/types"
)

// slotLocal stands for any loop variable.
const slotLocal = -1

// fieldUse is the reading of a field of a slot. With no name, it is a reading of the whole.
type fieldUse struct {
	slot int
	name string
}

func (n *node) fieldUses() []fieldUse {
	if n.op == opGlobal {
		return []fieldUse{{slot: n.slot}}
	}
	if n.op == opSelect {
		name, named := n.args[1].value.(types.String)
		switch from := n.args[0]; {
		case named && from.op == opGlobal:
			return []fieldUse{{from.slot, string(name)}}
		case named && from.op == opLocal:
			return []fieldUse{{slotLocal, string(name)}}
		}
	}
	var uses []fieldUse
	for _, arg := range n.args {
		uses = append(uses, arg.fieldUses()...)
	}
	return uses
}

// UnusedParams lists the params that no expression or template reads.
func (c *Contract) UnusedParams() []string {
	return slices.DeleteFunc(slices.Clone(c.params.names), func(name string) bool {
		return c.fieldUses[fieldUse{slotParams, name}] || c.fieldUses[fieldUse{slot: slotParams}]
	})
}

// Reads reports whether the contract itself looks at a top-level field of the source's replies.
func (s *Source) Reads(field string) bool {
	if slices.Contains(s.replyUses, fieldUse{slotBody, field}) {
		return true
	}
	slot := s.slot(viewNow)
	if s.forEach != nil {
		slot = slotLocal
	}
	return s.HTTP != nil && s.HTTP.items == nil && s.contract.fieldUses[fieldUse{slot, field}]
}
