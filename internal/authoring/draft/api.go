package draft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/internal/present/say"
)

var errWebPage = errors.New("the source is a web page")

func (d *Drafter) sample(ctx context.Context, keys api, pages int) ([]contract.Reply, error) {
	c, facts, err := d.compile("rows", source{HTTP: keys})
	if err != nil {
		return nil, err
	}
	return d.verifier.Sample(ctx, c, facts, pages)
}

func reasonOf(err error) readback.Reason {
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
		return cause.Reason
	}
	return ""
}

// firstReply gives the keys by which the source can be decoded, and its reply.
func (d *Drafter) firstReply(ctx context.Context) (api, contract.Reply, error) {
	keys := d.base
	keys.URL = d.address.String()
	replies, err := d.sample(ctx, keys, 1)
	if reasonOf(err) == readback.ReasonWrongType {
		notJSON := err
		keys.As = "xml"
		// The verifier words both refusals, and only the first is sure to speak of what was sent.
		if replies, err = d.sample(ctx, keys, 1); reasonOf(err) == readback.ReasonWrongType && !strings.Contains(err.Error(), "a web page") {
			return keys, contract.Reply{}, fmt.Errorf("%w\nA draft is of JSON, XML or a web page; for CSV and other formats, write the source with `as`", notJSON)
		}
	}
	switch reason := reasonOf(err); {
	case err == nil:
		return keys, replies[0], nil
	case reason == readback.ReasonWrongType && (len(keys.Headers) > 0 || keys.Basic != basic{} || keys.AWS != aws{}):
		err = errors.New("the source answered with a web page, which takes no header or password; check the address, or sign in with `readback login` and give --login")
	case reason == readback.ReasonWrongType:
		return keys, contract.Reply{}, errWebPage
	case reason == readback.ReasonAuth:
		err = fmt.Errorf("%w\nGive an API's key with --header, or a page's login with --login", err)
	}
	return keys, contract.Reply{}, err
}

func (d *Drafter) draftAPI(ctx context.Context) (Draft, error) {
	keys, first, err := d.firstReply(ctx)
	if err != nil {
		return Draft{}, err
	}
	found := lists(first, d.address.words())
	if keys.As != "" {
		found = elements(first, found)
	}
	if d.request.Items != "" {
		all := slices.DeleteFunc(places(first), func(p place) bool { return !p.in(first).IsList() })
		if given := strings.Split("body."+strings.TrimPrefix(d.request.Items, "body."), "."); keys.As != "" && len(given) > 2 && !place(given).in(first).IsNull() {
			all = append(all, given)
		}
		i := slices.IndexFunc(all, func(p place) bool { return p.String() == d.request.Items || p.String() == "body."+d.request.Items })
		if i < 0 {
			return Draft{}, fmt.Errorf("the reply has no list at %s; its lists are %v", d.request.Items, all)
		}
		found = all[i : i+1]
	}
	if len(found) == 0 {
		return d.draftThing(ctx, keys, first)
	}
	list := found[0]
	if len(list) > 1 {
		keys.Items = list.String()
	}
	if keys.As != "" {
		keys.Lists = []string{list.asList()}
		replies, err := d.sample(ctx, keys, 1)
		if err != nil {
			return Draft{}, err
		}
		first = replies[0]
	}
	t := &trial{Drafter: d, ctx: ctx, keys: keys, list: list, name: d.address.sourceName(list.name())}
	draft, err := t.run(first)
	others := slices.DeleteFunc(found[1:], func(p place) bool { return p.in(first).Count() == 0 })
	if len(others) > 0 {
		draft.ToDo = append(draft.ToDo, say.Clip(fmt.Sprintf("For another of the reply's lists, give --items: %v", others), shownNames))
	}
	return draft, err
}

// draftThing drafts a source whose reply is one thing, and no list.
func (d *Drafter) draftThing(ctx context.Context, keys api, first contract.Reply) (Draft, error) {
	s := source{HTTP: keys}
	e, err := d.read(ctx, d.address.sourceName(""), s)
	found := "The reply is one thing, and no list. It has " + say.Clip(strings.Join(first.Body.Names(), ", "), shownNames) + "."
	return Draft{source: s, Evidence: e, Doubt: e.Detail, Found: []string{found}}, err
}

// run finds out how the list goes on, and reads it to its end.
func (t *trial) run(first contract.Reply) (Draft, error) {
	rows, _ := t.list.in(first).Items()
	if len(rows) == 0 {
		return Draft{
			source: source{HTTP: t.keys}, Empty: true,
			Evidence: readback.Evidence{Name: t.name, Rung: "http", Resolved: true, Value: []byte("[]"), Pages: 1, Whole: readback.BasisPlain},
			Doubt:    "the list is empty, so its key and its pages could not be tried; draft it again once it has two rows or more",
		}, nil
	}
	t.key = KeyOf(t.name, rows)
	t.whole = t.sheetOf(first)
	t.shrink()
	w := t.findWay()
	totals := t.totals()
	if t.trouble != nil {
		return Draft{}, fmt.Errorf("while trying the list's pages: %w", t.trouble)
	}
	if p := t.falseTotal(); p != nil {
		s := t.source(nil, nil)
		e, err := t.read(t.ctx, t.name, s)
		return t.bounded(conclude(s, e), p.String()+" counts only the rows of its own page, so a cut list would pass for a whole one; "+
			"look up how many rows a page holds, and put that number under `require`"), err
	}
	var draft Draft
	for i, total := range append(totals, nil) {
		s := t.source(w, total)
		e, err := t.read(t.ctx, t.name, s)
		if err == nil && e.Resolved && !e.Whole.Proven() && !t.paged {
			s, e, err = t.explainEchoes(s, e)
		}
		if err != nil {
			return Draft{}, err
		}
		if isWhole(e) {
			return t.confirmed(s, e, w), nil
		} else if i == 0 {
			draft = conclude(s, e)
		}
	}
	return draft, nil
}

func (t *trial) source(w *way, total place) source {
	s, at := source{HTTP: t.keys}, t.address
	if t.key != "" {
		s.Key = expr.Path("item", t.key)
	}
	if total != nil {
		s.HTTP.Total = total.String()
	}
	// A server may count its pages by the size that was asked for, and not by the one that it gave. Only a total would show that.
	if w == nil || total != nil || w.start == "" {
		at = t.enlarged()
	}
	if w != nil {
		if s.HTTP.Next = w.lines(t, total); w.start != "" {
			at = at.with(w.param, w.start)
		}
	}
	s.HTTP.URL = at.String()
	return s
}

// confirmed words what a whole reading rests on. The verifier takes a bare list for whole, but here more may be known.
func (t *trial) confirmed(s source, e readback.Evidence, w *way) Draft {
	draft := conclude(s, e)
	note := func(text string) { draft.Found = append(draft.Found, text) }
	if s.HTTP.Total != "" {
		note("Confirmed total: it counts the whole list, and not one page.")
	}
	switch {
	case w != nil:
		note("Confirmed " + w.shown + ".")
	case t.paged && s.HTTP.Total == "" && e.Whole != readback.BasisPaged:
		return t.bounded(draft, "the source gives other rows when it is asked for a page, but no way to its next page was found, and it states no total; "+
			"look up its paging in its manual, and add `next: {param: NAME, value: …}` or `total: …` in place of `require`")
	case !t.paged && e.Whole == readback.BasisCounted && e.Items > 1:
		note("The reply's own count equals its rows, and no usual way of paging changes it.")
	case t.paged || e.Whole == readback.BasisPaged || e.Whole == readback.BasisCounted:
		draft.ToDo = append(draft.ToDo, "The reply says that the list ends here, but no way to a next page could be tried. "+
			"Once it has one, the verdict is UNKNOWN until you add `next`, or draft it again.")
	case len(s.Unpaged) > 0:
		note("Confirmed unpaged: those fields only repeat the address, and no usual way of paging changes the reply.")
	case e.Items == 1:
		note("The reply shows no sign of pages. With two rows or more, further ways of paging could be tried.")
	default:
		note("The reply shows no sign of pages, and no usual way of paging gives other rows.")
	}
	return draft
}

// bounded keeps the verifier from taking a list for whole that may not be. The source gives this many rows at once, so only fewer are known to be all.
func (t *trial) bounded(draft Draft, doubt string) Draft {
	if draft.Evidence.Resolved {
		draft.Doubt, draft.source.Require = doubt, []string{fmt.Sprintf("size(%s) < %d", t.items(), draft.Evidence.Items)}
	}
	return draft
}

// explainEchoes is the only way to `unpaged`. That no guess led to further rows shows nothing of a field,
// as the right guess may not have been made. But a word of the address cannot lead anywhere new.
func (t *trial) explainEchoes(s source, e readback.Evidence) (source, readback.Evidence, error) {
	declared := s
	for _, p := range places(t.whole.reply) {
		v := p.in(t.whole.reply)
		if len(p) < 2 || expr.KindOf(v.Val()) != expr.KindText || p.role() != paging.Unknown || mayLeadOn(p) {
			continue
		}
		if text := v.ArgText(); text != "" && !digits.MatchString(text) && t.address.repeats(p.name(), text) {
			declared.Unpaged = append(declared.Unpaged, strings.Join(p[1:], "."))
		}
	}
	if len(declared.Unpaged) == 0 {
		return s, e, nil
	}
	again, err := t.read(t.ctx, t.name, declared)
	if !isWhole(again) {
		return s, e, err
	}
	return declared, again, err
}
