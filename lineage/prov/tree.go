package prov

// A Branch is a span, with how many of its ancestors are there.
type Branch struct {
	*Span
	Depth int
}

// Tree lists every span once, below its parent. A span with a missing parent is a root, and so is one of each cycle.
func Tree(spans []Span) (rows []Branch) {
	children, present := map[string][]int{}, map[string]bool{}
	for i := range spans {
		children[spans[i].ParentID], present[spans[i].SpanID] = append(children[spans[i].ParentID], i), true
	}
	listed := make([]bool, len(spans))
	var list func(i, depth int)
	list = func(i, depth int) {
		if listed[i] {
			return
		}
		listed[i], rows = true, append(rows, Branch{&spans[i], depth})
		below := children[spans[i].SpanID]
		delete(children, spans[i].SpanID) // copies of a span would each go through them again
		for _, child := range below {
			list(child, depth+1)
		}
	}
	for i := range spans {
		if !present[spans[i].ParentID] {
			list(i, 0)
		}
	}
	for i := range spans {
		list(i, 0)
	}
	return rows
}
