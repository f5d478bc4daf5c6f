package expr

import "cel.dev/cel-go/common/types/ref"

// XML cannot tell a list of one from a single thing. So where a contract reads XML, an element's fields or
// letters are never counted or looped over in the place of a list, unless a call such as string() asks for that.

const listsAdvice = "if it is an XML element that may repeat, name it under the source's `lists`, as in `lists: [Parent.Child]`"

// lone refuses a value that stands where a list is needed, and may be a list's only element.
func (m *Machine) lone(n *node, v ref.Val) *Fault {
	if !m.elements || !n.observed || n.op == opCall && n.name != "value" {
		return nil
	}
	if o, ok := v.(*Object); ok && !o.caseless {
		return Errorf("%s is a map, not a list; %s; for its keys, write dyn(%[1]s)", n.text, listsAdvice)
	}
	if KindOf(v) == KindText {
		return Errorf("%s is text, not a list; %s; for its characters, write string(%[1]s)", n.text, listsAdvice)
	}
	return nil
}

// hollow refuses has() for an empty list, which `lists` puts where the document has no such element.
func (m *Machine) hollow(n *node, found ref.Val) *Fault {
	if items, ok := ItemsOf(found); ok && m.elements && len(items) == 0 {
		return Errorf("%s meets an empty list, which may stand for no XML element at all; test its size() instead", n.text)
	}
	return nil
}
