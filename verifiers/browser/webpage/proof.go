package webpage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// maxNamed is how many controls one piece of advice names.
const maxNamed = 8

const giveTotal = "name the page's own count of its rows, as in `total: {css: .count}`"

// Proof works out whether a list on a web page is whole. A rung shows it each view that the list went on from, and then the last.
type Proof struct {
	Job reading.Job

	views int
	// pagers holds the groups in which the contract's next or more was found.
	pagers []string
	// visited holds the addresses of the views.
	visited []string
	// seen counts the views in which a control of some label stood, and earlier holds those of pages that were left.
	seen    map[string]int
	earlier []suspect
}

type suspect struct {
	Control
	weight weight
}

// Turned notes a page that next led on from.
func (p *Proof) Turned(around []Surroundings, rows int) {
	p.earlier = append(p.earlier, p.note(around, rows)...)
}

// Grew notes a view after which more or scrolling brought further rows.
func (p *Proof) Grew(around []Surroundings, rows int) { p.note(around, rows) }

func (p *Proof) note(around []Surroundings, rows int) (suspects []suspect) {
	if p.views++; p.seen == nil {
		p.seen = map[string]int{}
	}
	labels := map[string]bool{}
	for _, s := range around {
		here := placeOf(s.Address)
		p.visited = append(p.visited, s.Address)
		for _, c := range s.Controls {
			if c.Named && !slices.Contains(p.pagers, c.Group) {
				p.pagers = append(p.pagers, c.Group)
			}
			if w := c.weigh(here, rows); w != harmless {
				suspects = append(suspects, suspect{c, w})
			}
			labels[c.Label] = true
		}
	}
	for label := range labels {
		p.seen[label]++
	}
	return suspects
}

// Conclude notes the list as whole or unproven. It fails if the list is known to go on.
func (p *Proof) Conclude(last []Surroundings, read Progress) error {
	for _, s := range last {
		if err := s.Doubt(read); err != nil {
			return err
		}
	}
	if read.Counted {
		p.Job.Meter.Whole(readback.BasisCounted)
		return nil
	}
	suspects := slices.Concat(p.earlier, p.note(last, read.Rows))
	basis, tolerated := p.basis(read)
	suspects = slices.DeleteFunc(suspects, func(s suspect) bool { return s.weight <= tolerated || p.explains(s.Control) })
	switch {
	case read.Hidden > 0:
		p.Job.Meter.Unproven(fmt.Sprintf("the page holds rows that it does not show (%d); %s, or show them with `steps` or `more`, or narrow `items` if they are no rows of this list", read.Hidden, giveTotal))
	case read.Doubt != "":
		p.Job.Meter.Unproven(read.Doubt + "; " + giveTotal)
	case len(suspects) > 0 || basis == "":
		p.Job.Meter.Unproven(p.advice(suspects))
	default:
		p.Job.Meter.Whole(basis)
	}
	return nil
}

// basis gives what vouches for the list, if anything, and the heaviest control that this outweighs.
func (p *Proof) basis(read Progress) (readback.Wholeness, weight) {
	spec := SourceOf(p.Job)
	switch {
	case p.views > 1 || len(p.pagers) > 0:
		return readback.BasisPaged, faint
	case read.Rows == 0:
		// The empty marker is the page's word that the total is none.
		return readback.BasisCounted, faint
	case p.Job.Source.Unpaged.Declared():
		return readback.BasisDeclared, faint
	// From here on, nothing shows that the contract knows how this list goes on.
	case read.Stated:
		return readback.BasisCounted, harmless
	case spec.Next != nil || spec.More != nil || spec.Scroll:
		return readback.BasisPaged, harmless
	}
	return "", faint
}

// explains accounts for the controls that the contract names, the rest of its pager, and
// those that stood by in every view while the list went on by other means.
func (p *Proof) explains(c Control) bool {
	named := slices.ContainsFunc(p.Job.Source.Unpaged, func(name string) bool {
		start, open := strings.CutSuffix(name, "*")
		return name == c.Label || open && start != "" && strings.HasPrefix(c.Label, start)
	})
	ofPager := SourceOf(p.Job).Next != nil && len(p.pagers) > 0 && (c.InPager || slices.Contains(p.pagers, c.Group))
	return named || ofPager || p.views > 1 && (p.seen[c.Label] == p.views || slices.Contains(p.visited, c.Link))
}

func (p *Proof) advice(suspects []suspect) string {
	var all, near []string
	for _, s := range suspects {
		if label := strconv.Quote(s.Label); !slices.Contains(all, label) && len(all) < maxNamed {
			if all = append(all, label); s.weight == strong {
				near = append(near, label)
			}
		}
	}
	const settle = giveTotal + "; or name the way on under `next`, `more` or `scroll`; or, if "
	switch {
	case slices.Contains(near, strconv.Quote(Script)):
		return "a script writes into the page, and could add rows; set `render: true`; or " + giveTotal + "; or, if it adds none, add `unpaged: [script]` to the source"
	case len(near) > 0:
		for _, name := range p.Job.Source.Unpaged {
			if name != "true" && name != "false" {
				near = append(near, strconv.Quote(name))
			}
		}
		return "something beside the list could bring further rows; " + settle + "it brings none, add `unpaged: [" + strings.Join(near, ", ") + "]` to the source"
	case len(all) > 0:
		return "the page never showed how its list goes on; " + settle + "none of these brings rows, add `unpaged: true` to the source: " + strings.Join(all, ", ")
	}
	return "nothing shows that the page has all of its rows; " + settle + "it always shows them all, add `unpaged: true` to the source"
}
